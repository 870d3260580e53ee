//! How ROS names appear in DDS.

pub(crate) fn dds_topic(topic: &str) -> String {
    format!("rt{topic}")
}

pub(crate) fn ros_topic(topic: &str) -> Option<&str> {
    topic.strip_prefix("rt").filter(|rest| rest.starts_with('/'))
}

/// A name that is not in the ROS form is left as it is, both here and in [`ros_type`].
pub(crate) fn dds_type(name: &str) -> String {
    match name.rsplit_once('/') {
        Some((package, name)) => format!("{}::dds_::{name}_", package.replace('/', "::")),
        None => name.to_owned(),
    }
}

pub(crate) fn ros_type(name: &str) -> String {
    match name.strip_suffix('_').and_then(|name| name.split_once("::dds_::")) {
        Some((package, name)) => format!("{}/{name}", package.replace("::", "/")),
        None => name.to_owned(),
    }
}

/// Whether ROS would take it as an absolute name of a topic or a node.
pub fn is_valid_name(name: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|first: char| !first.is_ascii_digit())
            && word.chars().all(|each| each.is_ascii_alphanumeric() || each == '_')
    };
    name.len() <= 247 && name.strip_prefix('/').is_some_and(|rest| rest.split('/').all(is_word))
}
