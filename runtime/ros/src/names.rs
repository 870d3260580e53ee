//! The names of topics, nodes and types.

/// Whether ROS would take it as an absolute name of a topic or a node.
pub fn is_valid_name(name: &str) -> bool {
    name.len() <= 247 && name.strip_prefix('/').is_some_and(|rest| rest.split('/').all(is_word))
}

pub(crate) fn is_word(word: &str) -> bool {
    word.starts_with(|first: char| !first.is_ascii_digit())
        && word.chars().all(|each| each.is_ascii_alphanumeric() || each == '_')
}

/// A type's package, its folder such as `msg`, and its own name. The folder may be left out.
pub(crate) fn type_parts(name: &str) -> Option<[&str; 3]> {
    let parts = match name.split('/').collect::<Vec<_>>()[..] {
        [package, name] => [package, "msg", name],
        [package, folder, name] => [package, folder, name],
        _ => return None,
    };
    parts.iter().all(|part| is_word(part)).then_some(parts)
}

/// Whether a node's name in a parameter file means the node with this absolute name. `*` stands
/// for one part of the name, and `**` for any number.
pub(crate) fn is_node_named(pattern: &str, node: &str) -> bool {
    fn matches(pattern: &[&str], name: &[&str]) -> bool {
        match (pattern, name) {
            (["**", rest @ ..], _) => (0..=name.len()).any(|skip| matches(rest, &name[skip..])),
            ([first, rest @ ..], [own, more @ ..]) => {
                (*first == "*" || first == own) && matches(rest, more)
            }
            _ => pattern.is_empty() && name.is_empty(),
        }
    }
    let [pattern, node] =
        [pattern, node].map(|it| Vec::from_iter(it.split('/').filter(|part| !part.is_empty())));
    matches(&pattern, &node)
}

/// The topics that the remapping rules among these ROS arguments may apply to.
pub(crate) fn remapped_topics(arguments: &[String]) -> impl Iterator<Item = &str> {
    let rules = arguments.windows(2).filter(|pair| matches!(&*pair[0], "-r" | "--remap"));
    rules.filter_map(|pair| {
        // Before the topic there may be a node's name and `rostopic://`.
        let from = pair[1].split_once(":=")?.0;
        let topic = from.split_once("://").or_else(|| from.split_once(':')).map_or(from, |it| it.1);
        (!topic.starts_with("__")).then_some(topic)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_file_names_nodes_with_wildcards() {
        for pattern in ["/**", "/left/gate", "left/gate", "/*/gate", "/**/gate", "/left/**"] {
            assert!(is_node_named(pattern, "/left/gate"), "{pattern}");
        }
        for pattern in ["/*", "gate", "/left", "/right/**", "/left/gate/*"] {
            assert!(!is_node_named(pattern, "/left/gate"), "{pattern}");
        }
    }

    #[test]
    fn each_form_of_a_remapping_rule_gives_its_topic() {
        let words = "-r a:=b --remap gate:/c:=d -r __ns:=/e -p f:=1 -r gate:rostopic://~/g:=h";
        let arguments = Vec::from_iter(words.split(' ').map(String::from));
        assert_eq!(Vec::from_iter(remapped_topics(&arguments)), ["a", "/c", "~/g"]);
    }
}
