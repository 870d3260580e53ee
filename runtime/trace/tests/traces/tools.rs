//! Text as robotics tools write it.

use std::fs;
use std::path::PathBuf;

use wai_trace::{Contents, Options, Trace, find_recordings, parse_time_unit};

use crate::declare::declare;
use crate::replay::{Replay, file, text};

const HEADER: &str = "header { stamp { sec i32 nanosec u32 } frame_id string }";

fn with(options: &Options, declared: &str, content: &str) -> Replay {
    let (schema, file) = (declare(declared), tempfile::NamedTempFile::new().unwrap());
    fs::write(&file, content).unwrap();
    Replay::of(Trace::open(&file, &schema, options), &schema)
}

#[test]
fn rostopic_names_its_arrays_and_counts_nanoseconds() {
    let declared =
        format!("event js {{ {HEADER} name [ string ] poses [ {{ q0 f64 k [ f64 ] }} ] }}");
    let csv = "%time,field.header.seq,field.header.stamp,field.header.frame_id,field.name0,field.name1,\
        field.poses0.q0,field.poses0.K0,field.poses1.q0,field.poses1.K0\n\
        1500000000,7,1400000001,,hip,knee,1,2,3,4\n";
    let wanted = r#"1.5 js {"header":{"stamp":{"sec":1,"nanosec":400000001},"frame_id":null},"name":["hip","knee"],"poses":[{"q0":1.0,"k":[2.0]},{"q0":3.0,"k":[4.0]}]}"#;
    assert_eq!(text(&declared, csv).whole(), [wanted]);
    assert_eq!(text(&declared, csv.repeat(2)).whole(), [wanted; 2]);
    assert!(text(&declared, &csv[..csv.len() - 5]).is_cut_short());
    text(&declared, csv.replace("1400000001", "soon")).assert_refused(Some(2), &["`soon`"]);
    let in_seconds = text("event js { header { stamp f64<s> } }", csv);
    assert_eq!(in_seconds.whole(), [r#"1.5 js {"header":{"stamp":1.400000001}}"#]);
    let columns = String::from_iter((0..12).map(|at| format!(",field.r{at}")));
    let long =
        text("event e { r [ u8 ] }", format!("%time{columns}\n5,0,1,2,3,4,5,6,7,8,9,10,11\n"));
    assert_eq!(long.whole(), [r#"0.000000005 e {"r":[0,1,2,3,4,5,6,7,8,9,10,11]}"#]);
}

#[test]
fn mcap_cat_is_timed_by_its_log_time_in_any_format() {
    let declared =
        "event e { timestamp { seconds i64 nanos i32 } sequence u8 frame_id string r [ f32 ] }";
    for stamp in ["2500000000", "2.500000000", "1970-01-01T00:00:02.500000000Z"] {
        let csv = format!(
            "log_time,publish_time,sequence,event,frameId,r.0,r.1,sequence,timestamp\n\
            {stamp},0,9,x,map,NaN,2,3,1970-01-01T00:00:01.25Z\n"
        );
        let wanted = r#"2.5 e {"timestamp":{"seconds":1,"nanos":250000000},"sequence":3,"frame_id":"map","r":[null,2.0]}"#;
        assert_eq!(text(declared, csv).whole(), [wanted]);
    }
}

#[test]
fn a_plot_is_put_back_into_messages() {
    let declared = "action cmd from cmd_vel { x f64 z f64 } event scan { r [ f32 ] }";
    let csv = "elapsed time,receive time,header.stamp,topic,value\n\
        0,10.0,,/cmd_vel.x,1\n1,11.0,,/cmd_vel.x,2\n1,11.0,,/cmd_vel.x,3\n\
        0,10.0,,/cmd_vel.z,4\n1,11.0,,/cmd_vel.z,5\n1,11.0,,/cmd_vel.z,6\n\
        1,11.0,,/scan.r[:],7\n1,11.0,,/scan.r[:],8\n1,11.0,,/scan.r[0:1],0\n2,12.0,,/cmd_vel.x.@abs,9";
    let replay = text(declared, csv);
    assert_eq!(replay.span, Some((10_000_000_000, 12_000_000_000)));
    let wanted = [
        r#"10.0 cmd {"x":1.0,"z":4.0}"#,
        r#"11.0 scan {"r":[7.0,8.0]}"#,
        r#"11.0 cmd {"x":2.0,"z":5.0}"#,
        r#"11.0 cmd {"x":3.0,"z":6.0}"#,
    ];
    assert_eq!(replay.whole(), wanted);
    text(declared, csv.replace("x,3", "x,fast")).assert_refused(Some(4), &["`fast`"]);
    text(declared, &csv[..csv.len() - 20]).assert_refused(Some(11), &["cells"]);
}

#[test]
fn ros2_echo_is_read_by_the_declared_type() {
    let joints = format!(
        "event js {{ -{HEADER} name [ string ] p [ f64 ] v [ f64 ] e [ f64 ] }} event other {{ on bool }}"
    );
    let replay =
        text(&joints, "WARNING: not published yet\n1,5,,a,b,0.1,0.2,,1.0,nan\n2,0,f,a,3.0,4.0,\n");
    let wanted = [
        r#"1.000000005 js {"name":["a","b"],"p":[0.1,0.2],"v":[],"e":[1.0,null]}"#,
        r#"2.0 js {"name":["a"],"p":[3.0],"v":[4.0],"e":[]}"#,
    ];
    assert_eq!(replay.whole(), wanted);
    text(&joints, "1,0,f,a,3.0,,\n2,0,f,a,1.0,2.0,3.0,4.0\n").assert_refused(Some(2), &["8 cells"]);
    assert!(text(&joints, "1,0,f,a,3.0,,\n2,0,f,a").is_cut_short());
    text(&joints, "0,0,f,a,3.0,,\n0,0,f,a,3.0,,\n").assert_refused(Some(3), &["all stamped 0"]);

    let joy = format!("event joy {{ -{HEADER} axes [ f32 ] buttons [ i32 ] level u8 }}");
    let wanted = r#"1.0 joy {"axes":[0.5],"buttons":[1,0,1],"level":2}"#;
    assert_eq!(text(&joy, "1,0,j,0.5,1,0,1,b'\\x02'\n").whole(), [wanted]);

    let (scan, row) = (
        format!("event scan {{ -{HEADER} r [ f32 ] -i [ f32 ] }}"),
        "1,0,l,1.0,inf,...,5.0,6.0,...\n",
    );
    text(&scan, row).assert_refused(Some(1), &["`r` is cut off", "--full-length"]);

    let twist = "action cmd as geometry_msgs/msg/Twist { x f64 y f64 }";
    text(twist, "0.1,0.0\n").assert_refused(Some(1), &["no stamp"]);
    let timeless = Options { is_timeless: true, ..Options::default() };
    assert_eq!(
        with(&timeless, twist, "0.1,0.0\n0.2,0.0\n").whole()[1],
        r#"1.0 cmd {"x":0.2,"y":0.0}"#
    );
    text("event e { x f64 y f64 }", "0.1,0.0\n").assert_refused(Some(1), &["no header"]);
}

#[test]
fn a_row_of_units_names_the_units() {
    let declared = "event e { a f64<m/s^2> on bool }";
    for units in ["ms,m/s²,-", "[ms],[m/s^2],", "# ms,m/s2,bool"] {
        let replay = text(declared, format!("time,a,on\n{units}\n500,1,true\n1000,2,no\n"));
        assert_eq!(
            replay.whole(),
            [r#"0.5 e {"a":1.0,"on":true}"#, r#"1.0 e {"a":2.0,"on":false}"#]
        );
    }
    assert_eq!(text(declared, "time,a,on\nUTC,m/s^2,\n1 Jan 1970,1,1\n").whole().len(), 1);
    text(declared, "time,a,on\ns,g,\n0,1,1\n")
        .assert_refused(Some(1), &["`a [g]` is not in `m/s^2`"]);
    text(declared, "time_s,a,on\nms,,\n0,1,1\n").assert_refused(Some(2), &["the unit `ms` too"]);
    text(declared, "time,a,on\ndays,m/s^2,\n0.5,1,1\n")
        .assert_refused(Some(2), &["`days` is not a unit"]);
    for units in [",-", "-,%", "yyyy-mm-dd,[V]"] {
        let replay = text("event e { a f64 }", format!("time,a\n{units}\n1 Jan 1970,1\n"));
        assert_eq!(replay.whole(), [r#"0.0 e {"a":1.0}"#]);
    }
    text(declared, "time,a,on\n,n/a,true\n1,2,1\n").assert_refused(Some(2), &["time is missing"]);
    text(declared, "time,a,on\n,,true\n").assert_refused(Some(2), &["time is missing"]);
}

#[test]
fn a_json_array_is_read_record_by_record() {
    let declared = "event e { s string }";
    let array = "\u{feff} [\n {\n  \"time\": 0.5, \"s\": \"]}\\\"\",\r\n  \"x\": [{}]\n },\n {\"time\": 1.5, \"s\": \"b\"}\n]\n";
    let wanted = [r#"0.5 e {"s":"]}\""}"#, r#"1.5 e {"s":"b"}"#];
    assert_eq!(text(declared, array).whole(), wanted);
    assert_eq!(text(declared, array.replace(['\n', '\r'], "")).whole(), wanted);
    text(declared, array.replace("1.5", "0.1")).assert_refused(Some(6), &["backwards"]);
    for len in 6..array.len() - 1 {
        let replay = text(declared, &array[..len]);
        assert!(replay.is_cut_short() && replay.records == wanted[..replay.records.len()], "{len}");
    }
    text(declared, "[{\"time\":0},\n5]").assert_refused(Some(2), &["not an object"]);
    text(declared, "[]").assert_refused(None, &["empty"]);
    assert_eq!(text(declared, "[drive 3]\ntime,s\n0,a\n").whole().len(), 1);
}

#[test]
fn whole_numbers_with_no_unit_are_seconds_only_where_they_count_as_such() {
    let (timed, declared) = (Options::default(), "event e { }");
    let csv = |stamps: &str| format!("timestamp\n{}\n", stamps.replace(' ', "\n"));
    let json =
        |stamps: &str| String::from_iter(stamps.split(' ').map(|it| format!("{{\"t\":{it}}}\n")));
    for trace in [csv, json] {
        let last = |options: &Options, stamps| {
            let replay = with(options, declared, &trace(stamps));
            (replay.span.unwrap().1, replay.notes.contains("has no unit"))
        };
        for stamps in [
            "3200000 3300000",
            "0 20 40",
            "3200000.0 3300000.0",
            "0.0 100000.0",
            "0 4 8",
            "1700000000000 1700000000001",
        ] {
            with(&timed, declared, &trace(stamps))
                .assert_refused(Some(1), &["no unit", "`--time-unit us`"]);
        }
        with(&timed, declared, &trace("46085.416666667 46085.416667824"))
            .assert_refused(Some(1), &["a spreadsheet's dates"]);
        assert_eq!(last(&timed, "46085.5 46085.501"), (46_085_501_000_000, false));
        assert_eq!(last(&timed, "0 5 60"), (60_000_000_000, false));
        assert_eq!(last(&timed, "0 100 100.5"), (100_500_000_000, false));
        assert_eq!(last(&timed, "0.0 100.0"), (100_000_000_000, false));
        assert_eq!(last(&timed, "1700000000 1700000010"), (1_700_000_010_000_000_000, false));
        assert_eq!(last(&timed, "1700000000000000000"), (1_700_000_000_000_000_000, false));
        let stated = Options { time_unit: parse_time_unit("us").ok(), ..timed.clone() };
        assert_eq!(last(&stated, "3200000 3300000"), (3_300_000_000, false));
        let timeless = Options { is_timeless: true, ..timed.clone() };
        assert_eq!(last(&timeless, "0 20"), (20_000_000_000, true));
        assert_eq!(last(&timeless, "1700000000000"), (1_700_000_000_000_000_000, true));
    }
    let count =
        |step: u32| Vec::from_iter((0..200).map(|at: u32| (at * step).to_string())).join(" ");
    assert!(with(&timed, declared, "time\n0\n5\n10\n").notes.contains("are read in s"));
    assert!(with(&timed, declared, &csv(&count(1))).notes.contains("are read in s"));
    with(&timed, declared, &csv(&count(5))).assert_refused(Some(1), &["no unit"]);
    assert!(with(&timed, declared, "time,event\n0,e\n3600,e\n").notes.contains("are read in s"));
    with(&timed, declared, "time,event\n0,e\n100,e\n200,e\n").assert_refused(Some(1), &["no unit"]);
    text(declared, "time\n04/03/2026 10:00:00\n").assert_refused(Some(2), &["4 March or 3 April"]);
}

const FLIGHT: &str = "action cmd from battery_1 { v f64 ?w f64 } event arming { mode string } event battery { v f64 }";

fn folder_of(files: &[(&str, &str)]) -> (tempfile::TempDir, Vec<PathBuf>) {
    let folder = tempfile::tempdir().unwrap();
    let paths = Vec::from_iter(files.iter().map(|file| folder.path().join(file.0)));
    paths.iter().zip(files).for_each(|(path, file)| fs::write(path, file.1).unwrap());
    (folder, paths)
}

#[test]
fn the_files_of_ulog2csv_are_one_recording() {
    let (folder, _) = folder_of(&[
        ("log_3_arming_0.csv", "timestamp,mode,event\n2000000,return_to_launch,1\n"),
        ("log_3_battery_0.csv", "timestamp,v\n1000000,1\n3000000,2\n"),
        ("log_3_battery_1.csv", "timestamp,v\n2000000,3\n2500000,4\n"),
        ("log_3_backup_battery_0.csv", "timestamp,v\n0,9\n4000000,9\n1,9\n"),
    ]);
    assert_eq!(find_recordings(folder.path()).recordings, [folder.path()]);
    let replay = file(FLIGHT, folder.path());
    assert_eq!(replay.span, Some((1_000_000_000, 4_000_000_000)));
    assert!(
        !replay.notes.contains("no record") && replay.notes.lines().count() == 1,
        "{}",
        replay.notes
    );
    let wanted = [
        r#"1.0 battery {"v":1.0}"#,
        r#"2.0 arming {"mode":"return_to_launch"}"#,
        r#"2.0 cmd {"v":3.0,"w":null}"#,
        r#"2.5 cmd {"v":4.0,"w":null}"#,
        r#"3.0 battery {"v":2.0}"#,
    ];
    assert_eq!(replay.whole(), wanted);
    fs::remove_file(folder.path().join("log_3_backup_battery_0.csv")).unwrap();
    let nested = "timestamp,previous.alt,current.alt\n2000000,1,2\n";
    fs::write(folder.path().join("log_3_triplet_0.csv"), nested).unwrap();
    let topics = Contents::read(folder.path(), &Options::default()).unwrap().topics;
    assert_eq!(
        Vec::from_iter(topics.iter().map(|it| &*it.name)),
        ["arming", "battery", "battery_1", "triplet"]
    );
    fs::write(folder.path().join("log_4_arming_0.csv"), "timestamp,mode\n").unwrap();
    file(FLIGHT, folder.path())
        .assert_refused(None, &["log_3_arming_0", "log_4_arming_0", "--merge"]);

    let (runs, _) =
        folder_of(&[("run_a_0.csv", "timestamp,v\n"), ("run_b_0.csv", "timestamp,v,w\n")]);
    assert_eq!(find_recordings(runs.path()).recordings.len(), 2);
}

#[test]
fn any_files_can_be_merged_and_a_cut_in_one_ends_all() {
    let (_folder, merged) = folder_of(&[
        ("battery.csv", "%time,field.v\n1000000000,1\n4000000000,2\n"),
        (
            "b.jsonl",
            "{\"time\":2.5,\"event\":\"cmd\",\"v\":3}\n{\"time\":3.5,\"event\":\"cmd\",\"v\":4,\"w\":5}\n",
        ),
        ("imu.csv", "time,v\n0.5,9\n"),
    ]);
    let (schema, options) = (declare(FLIGHT), Options { merged, ..Options::default() });
    let replay = Replay::of(Trace::open("all", &schema, &options), &schema);
    assert!(replay.notes.contains("no declared event is in") && replay.notes.contains("imu.csv"));
    assert_eq!(Vec::from_iter(replay.notes.matches("no record of `arming`")).len(), 1);
    assert!(
        !replay.notes.contains("`cmd`") && !replay.notes.contains("`battery`"),
        "{}",
        replay.notes
    );
    let wanted = [
        r#"1.0 battery {"v":1.0}"#,
        r#"2.5 cmd {"v":3.0,"w":null}"#,
        r#"3.5 cmd {"v":4.0,"w":5.0}"#,
        r#"4.0 battery {"v":2.0}"#,
    ];
    assert_eq!(replay.whole(), wanted);
    fs::write(&options.merged[1], "{\"time\":2.5,\"event\":\"cmd\",\"v\":3}\n{\"ti").unwrap();
    let replay = Replay::of(Trace::open("all", &schema, &options), &schema);
    assert!(replay.is_cut_short() && replay.records == wanted[..2]);
}
