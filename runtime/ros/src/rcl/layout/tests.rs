//! Has a C compiler hold the layouts to the headers of installed distributions.

use std::fmt::Write as _;
use std::io::Write;
use std::mem::offset_of;
use std::process::{Command, Stdio};
use std::{env, fs};

use super::*;

/// Pairs of a C expression and the value that it must have.
macro_rules! offsets {
    ($rust:ty = $c:literal: $($field:ident = $member:literal),*) => {
        [$((concat!("offsetof(", $c, ", ", $member, ")"), offset_of!($rust, $field))),*]
    };
}

fn assertions() -> String {
    let equal: [&[(&str, usize)]; 13] = [
        &offsets!(Allocator = "rcutils_allocator_t": deallocate = "deallocate", state = "state"),
        &offsets!(Serialized = "rcl_serialized_message_t": buffer = "buffer",
            length = "buffer_length", capacity = "buffer_capacity", allocator = "allocator"),
        &offsets!(Qos = "rmw_qos_profile_t": history = "history", depth = "depth",
            reliability = "reliability", durability = "durability", deadline = "deadline",
            liveliness = "liveliness", lease = "liveliness_lease_duration"),
        &offsets!(MessageInfo = "rmw_message_info_t": sent = "source_timestamp",
            received = "received_timestamp", sequence = "publication_sequence_number",
            publisher = "publisher_gid.data"),
        &offsets!(RequestInfo = "rmw_service_info_t": received = "received_timestamp",
            id = "request_id"),
        &offsets!(LaterEndpoint = "rmw_topic_endpoint_info_t": node = "node_name",
            namespace = "node_namespace", type_name = "topic_type", hash = "topic_type_hash",
            id = "endpoint_gid", qos = "qos_profile"),
        &offsets!(Endpoints = "rmw_topic_endpoint_info_array_t": len = "size", first = "info_array"),
        &offsets!(Texts = "rcutils_string_array_t": len = "size", first = "data"),
        &offsets!(NamesAndTypes = "rmw_names_and_types_t": names = "names", types = "types"),
        &offsets!(Parameters = "rcl_params_t": node_names = "node_names", nodes = "params",
            len = "num_nodes"),
        &offsets!(NodeParameters = "rcl_node_params_t": names = "parameter_names",
            values = "parameter_values", len = "num_params"),
        &offsets!(Variant = "rcl_variant_t": bool = "bool_value", int = "integer_value",
            float = "double_value", text = "string_value", bytes = "byte_array_value",
            bools = "bool_array_value", ints = "integer_array_value",
            floats = "double_array_value", texts = "string_array_value"),
        &[
            ("offsetof(rcl_double_array_t, size)", offset_of!(Array<f64>, len)),
            ("offsetof(rcl_context_t, global_arguments)", 0),
            ("offsetof(rcl_publisher_options_t, qos)", 0),
            ("offsetof(rcl_subscription_options_t, qos)", 0),
            ("sizeof(rcutils_allocator_t)", size_of::<Allocator>()),
            ("sizeof(rcutils_error_string_t)", size_of::<ErrorText>()),
            ("sizeof(rcl_serialized_message_t)", size_of::<Serialized>()),
            ("sizeof(rmw_qos_profile_t)", size_of::<Qos>()),
            ("sizeof(rmw_service_info_t)", size_of::<RequestInfo>()),
            ("sizeof(rmw_topic_endpoint_info_t)", size_of::<LaterEndpoint>()),
            ("sizeof(rmw_topic_endpoint_info_array_t)", size_of::<Endpoints>()),
            ("sizeof(rcutils_string_array_t)", size_of::<Texts>()),
            ("sizeof(rmw_names_and_types_t)", size_of::<NamesAndTypes>()),
            ("sizeof(rcl_node_params_t)", size_of::<NodeParameters>()),
            ("sizeof(rcl_variant_t)", size_of::<Variant>()),
            ("RCL_RET_OK", OK as usize),
            ("RCL_RET_TIMEOUT", TIMEOUT as usize),
            ("RCL_RET_SUBSCRIPTION_TAKE_FAILED", NO_MESSAGE as usize),
            ("RCL_RET_SERVICE_TAKE_FAILED", NO_REQUEST as usize),
            ("RMW_QOS_POLICY_HISTORY_KEEP_LAST", KEEP_LAST as usize),
            ("RMW_QOS_POLICY_RELIABILITY_RELIABLE", RELIABLE as usize),
            ("RMW_QOS_POLICY_RELIABILITY_BEST_EFFORT", BEST_EFFORT as usize),
            ("RMW_QOS_POLICY_DURABILITY_TRANSIENT_LOCAL", TRANSIENT_LOCAL as usize),
            ("RMW_QOS_POLICY_DURABILITY_VOLATILE", VOLATILE as usize),
            ("RMW_QOS_POLICY_LIVELINESS_MANUAL_BY_TOPIC", MANUAL_BY_TOPIC as usize),
        ],
    ];
    let mut text = String::from(
        "#include <rcl/rcl.h>\n#include <rcl/graph.h>\n#include <rcl_yaml_param_parser/parser.h>\n",
    );
    let mut assert = |condition: String| {
        writeln!(text, "_Static_assert({condition}, \"{condition}\");").unwrap();
    };
    equal.concat().iter().for_each(|(c, rust)| assert(format!("{c} == {rust}")));
    for name in ["init_options", "context", "node", "publisher", "subscription", "service"] {
        assert(format!("sizeof(rcl_{name}_t) <= {}", size_of::<Room>()));
    }
    for name in ["node", "publisher", "subscription", "service"] {
        assert(format!("sizeof(rcl_{name}_options_t) <= {}", size_of::<Options<()>>()));
        // A smaller one would come back in registers.
        assert(format!("sizeof(rcl_{name}_options_t) > 16"));
    }
    assert(format!("sizeof(rcl_wait_set_t) <= {}", size_of::<Room>()));
    assert(format!("sizeof(rmw_message_info_t) <= {}", size_of::<MessageInfo>()));
    text
}

#[test]
#[ignore = "it needs ROS 2's headers, so tests/ros/run runs it"]
fn the_layouts_are_those_of_the_headers() {
    for prefix in env::split_paths(&env::var_os("WAI_ROS_PREFIXES").unwrap()) {
        let packages = fs::read_dir(prefix.join("include")).unwrap();
        let mut compiler = Command::new("cc")
            .args(packages.map(|package| format!("-I{}", package.unwrap().path().display())))
            .args(["-fsyntax-only", "-x", "c", "-"])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        compiler.stdin.take().unwrap().write_all(assertions().as_bytes()).unwrap();
        assert!(compiler.wait().unwrap().success(), "{prefix:?}");
    }
}

/// Humble's headers cannot be installed. Its endpoint has no hash, and an id of 24 bytes.
#[test]
fn humble_has_an_endpoint_of_its_own() {
    assert_eq!((offset_of!(HumbleEndpoint, id), offset_of!(HumbleEndpoint, qos)), (28, 56));
    assert_eq!(size_of::<HumbleEndpoint>(), 144);
    assert!(size_of::<MessageInfo>() >= 72);
}
