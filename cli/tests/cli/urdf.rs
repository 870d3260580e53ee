//! Reading a URDF. Rules on arms are tested in `tests/stdlib/arms`, and beside MuJoCo in
//! `tests/arms`.

use std::fs;

use crate::support::{Folder, repository};

fn scara() -> String {
    fs::read_to_string(repository().join("tests/stdlib/arms/scara.urdf")).unwrap()
}

#[test]
fn a_description_that_cannot_be_used_is_refused_with_its_cause() {
    for (old, new, cause) in [
        ("<link name=\"boom\"/>", "<xacro:boom/>", "line 17 is xacro"),
        ("upper=\"2\"", "upper=\"${pi}\"", "line 20 is xacro"),
        ("</robot>", "", "no `</robot>`"),
        ("</robot>", "</robot><robot/>", "outside the one `<robot>`"),
        ("</visual>", "", "line 8 is no XML"),
        ("type=\"fixed\"", "type=\"floating\"", "`mount` has several degrees of freedom"),
        ("type=\"continuous\"", "type=\"revolute\"", "`spindle` has no `limit`"),
        ("upper=\"2\"", "upper=\"-3\"", "`swing` has its `lower` limit above"),
        ("xyz=\"0 0 1\"", "xyz=\"0 0 0\"", "`lift` has an `axis` with no direction"),
        ("joint=\"grip\"", "joint=\"mount\"", "mimics `mount`"),
        ("joint=\"grip\"", "joint=\"grip/right\"", "mimic each other"),
        ("<link name=\"boom\"/>", "", "`boom`, which is no link"),
        ("</robot>", "<link name=\"tray\"/></robot>", "no joint connects `tray`"),
        ("</robot>", "<link name=\"left_finger\"/></robot>", "would both be `left_finger`"),
    ] {
        let folder = Folder::new("use scara", "");
        folder.write("scara.urdf", scara().replace(old, new));
        folder.wai(&["check", "rules.wai"]).exits(2).complains(&["scara.urdf", cause]);
    }
}

#[test]
fn a_xacro_file_is_to_be_expanded() {
    let folder = Folder::new("use scara", "");
    folder.write("scara.urdf.xacro", scara());
    folder.wai(&["check", "rules.wai"]).exits(2).complains(&["scara.urdf.xacro", "expand it"]);
}

#[test]
fn a_joint_has_its_own_unit_and_a_name_is_checked() {
    for (rule, code) in [
        ("arm.joint.lift.position < 1 m and arm.joint.swing.speed < 1 rad/s", None),
        ("arm.joint.lift.position < 1 rad", Some("unit-mismatch")),
        ("arm.joint.swign.position < 1 rad", Some("`swing`")),
    ] {
        let rules = format!(
            "use std.ros.sensor_msgs.JointState\nuse scara\nevent joints: JointState
             let arm = scara.at(joints)\nhard rule r reports: {rule}"
        );
        let folder = Folder::new(&rules, "");
        folder.write("scara.urdf", format!("\u{feff}{}", scara().replace('\n', "\r\n")));
        let ran = folder.wai(&["check", "rules.wai"]);
        ran.exits(if code.is_some() { 2 } else { 0 }).complains(code.as_slice());
    }
}
