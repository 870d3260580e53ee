//! `--merge` and `--time-unit`.

use crate::support::Folder;

#[test]
fn microseconds_with_no_unit_are_refused_until_it_is_given() {
    let rules = "event pos { vz: f64<m/s> }
        hard rule smooth: abs(pos.vz - (previous(pos.vz) ?? pos.vz)) / (dt(pos) ?? 1 s) <= 5 m/s^2";
    let folder = Folder::new(rules, "");
    folder.write("pos.csv", "timestamp,vz\n3200000,0\n3300000,0.1\n3400000,2\n");
    let run = ["run", "rules.wai", "pos.csv", "--format", "json"];
    for command in [&run[..3], &["inspect", "pos.csv"], &["init", "pos.csv"]] {
        folder.wai(command).exits(2).complains(&["no unit", "--time-unit"]);
    }
    let ran = folder.wai(&[&run[..], &["--time-unit", "us"]].concat()).exits(1);
    assert_eq!(ran.of_kind("summary")[0]["checks"]["smooth"]["violated"], 1);
    let ran = folder.wai(&["inspect", "pos.csv", "--time-unit", "us", "--format", "json"]);
    assert_eq!(ran.exits(0).of_kind("topic")[0]["longest_gap"], 0.1);
}

#[test]
fn a_file_for_each_topic_is_one_recording() {
    let rules = "event arming { armed: bool }
        event battery { remaining: f32 }
        hard rule charged: if arming.armed then battery.remaining > 0.2";
    let folder = Folder::new(rules, "");
    folder.write("arming.csv", "time,armed\n3.0,1\n4.0,0\n");
    folder.write("battery.csv", "time,remaining\n2.9,0.5\n3.5,0.04\n");
    let files = ["--merge", "arming.csv", "battery.csv"];
    let ran = folder.wai(&[&["run", "rules.wai", "--format", "json"], &files[..]].concat());
    assert_eq!(ran.exits(1).of_kind("summary")[0]["checks"]["charged"]["violated"], 1);

    let draft = folder.wai(&[&["init"], &files[..]].concat()).exits(0).stdout;
    assert!(draft.contains("event arming") && draft.contains("event battery"), "{draft}");
    folder.write("draft.wai", draft);
    folder.wai(&[&["run", "draft.wai", "--warmup", "2s"], &files[..]].concat()).exits(0);
    folder.wai(&["init", "--merge", "arming.csv", "-"]).exits(2).complains(&["pipe"]);
}
