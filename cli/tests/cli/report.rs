//! `--report`, as a file. `tests/browser` looks at it.

use std::fmt::Write;

use serde_json::{Value, json};
use wai::schema::{Kind, Shape, Slot};

use crate::documents::files;
use crate::support::{CLEAN_TRACE, Folder, RULES, TRACE, repository};

pub struct Page(pub String);

impl Page {
    pub fn of(rules: &str, trace: &str) -> Page {
        Page::written(&Folder::new(rules, trace), &["trace"])
    }

    /// Of `wai run rules.wai` with these arguments.
    pub fn written(folder: &Folder, arguments: &[&str]) -> Page {
        let start = ["run", "rules.wai", "--summary", "--report", "out.html"];
        let ran = folder.wai(&[&start, arguments].concat());
        assert!(ran.code < 2, "{ran:?}");
        Page(String::from_utf8(folder.read("out.html")).unwrap())
    }

    /// What it embeds under that id.
    pub fn data(&self, id: &str) -> Option<Value> {
        self.json_after(&format!("id=\"{id}\">")).next()
    }

    /// Those of its first recording, in order of time.
    pub fn findings(&self) -> Vec<Value> {
        self.data("r0-findings").unwrap()["findings"].as_array().unwrap().clone()
    }

    fn json_after<'a>(&'a self, start: &'a str) -> impl Iterator<Item = Value> {
        let texts = self.0.split(start).skip(1).map(|rest| rest.split("</script>").next().unwrap());
        texts.map(|text| serde_json::from_str(text).unwrap())
    }

    /// The first plot with that label.
    fn plot(&self, label: &str) -> Value {
        let mut plots = self.json_after("<script type=\"application/json\">");
        plots
            .find(|plot| plot["y"]["name"] == label)
            .unwrap_or_else(|| panic!("no plot of {label}"))
    }

    /// The rows of that layer, in the first plot with that label that has it.
    fn rows(&self, label: &str, layer: &str) -> Value {
        let plots = self.json_after("<script type=\"application/json\">");
        let layers = plots
            .filter(|plot| plot["y"]["name"] == label)
            .flat_map(|plot| plot["layers"].as_array().unwrap().clone());
        let found = { layers }
            .find(|it| it["name"] == layer)
            .unwrap_or_else(|| panic!("no {layer} in {label}"));
        match &found["rows"] {
            Value::String(id) => self.data(id).unwrap(),
            rows => rows.clone(),
        }
    }
}

#[test]
fn it_has_each_signal_with_its_limit_and_what_the_gate_released() {
    let page = Page::of(RULES, TRACE);
    assert_eq!(page.plot("range.distance")["y"]["unit"], "m");
    assert_eq!(
        page.rows("range.distance", ""),
        json!([[0.0, 2.0], [0.5, 0.25], [0.8, 0.05], [0.9, 0.05]])
    );
    assert_eq!(page.rows("range.distance", "limit 0.5 m"), json!([[0.5]]));
    assert_eq!(page.rows("range.distance", "violated"), json!([[0.6, 0.6], [0.7, 0.7]]));
    assert_eq!(page.rows("cmd.v", "proposed")[2], json!([0.3, 1.5]));
    let released = json!([[0.1, 0.5], [0.2, 1.0], [0.3, 0.0], [0.4, 0.5], [0.5, 0.0], [0.9, 0.0]]);
    assert_eq!(page.rows("cmd.v", "released"), released);
    assert!(page.0.contains("hard rule top_speed: cmd.v &lt;= TOP"));
}

#[test]
fn limits_come_in_the_unit_of_their_signal() {
    let rules = "event e { gap: f64<cm>, v: f64<m/s>, top: f64<m/s>, w: f32<rad/s> }
        hard rule near: e.gap + 0 m > 0.35 m and 2 * e.gap < 3 m
        hard rule fast: abs(e.v) <= e.top
        hard rule turn: -e.w <= 0.2 rad/s
        hard rule jerk: abs(e.v - previous(e.v)) <= 1 m/s";
    let page = Page::of(rules, "time,gap,v,top,w\n0,40,1,2,0.1\n1,30,3,4,0.1\n");
    assert_eq!(page.rows("e.gap", "limit 150 cm"), json!([[150.0]]));
    assert_eq!(page.rows("e.v", "limit e.top"), json!([[0.0, 2.0], [1.0, 4.0], [1.0, 4.0]]));
    assert_eq!(page.rows("e.v", "limit -e.top")[0], json!([0.0, -2.0]));
    assert_eq!(page.rows("e.w", "limit -0.2 rad/s"), json!([[-0.2]]));
    assert_eq!(page.rows("e.w", "")[0], json!([0.0, 0.1]));
    assert_eq!(page.rows("e.v - previous(e.v)", "")[1], json!([1.0, 2.0]));
    assert_eq!(page.rows("e.v - previous(e.v)", "limit -1 m/s"), json!([[-1.0]]));
}

#[test]
fn a_limit_that_is_scaled_says_so_in_its_name() {
    let rules = "event wall { gap: f64<m>, top: f64<m/s> }
        action cart { speed: f64<m/s> } fallback zero
        hard rule can_stop: cart.speed * cart.speed / (2 * 1.5 m/s^2) <= wall.gap
        hard rule third: 3 * abs(cart.speed) <= wall.top + 1 m/s
        hard rule double: cart.speed / 2 <= wall.top";
    let page = Page::of(rules, "time,event,gap,top,speed\n0,wall,2,5,\n1,cart,,,1.5\n");
    let braking = "cart.speed * cart.speed / 3";
    assert_eq!(page.plot(braking)["y"]["unit"], "m");
    assert_eq!(page.rows(braking, "")[0], json!([1.0, 0.75]));
    assert_eq!(page.rows(braking, "limit wall.gap")[0], json!([0.0, 2.0]));
    assert_eq!(page.rows("cart.speed", "limit (wall.top + 1) / 3")[0], json!([0.0, 2.0]));
    assert_eq!(page.rows("cart.speed", "limit -(wall.top + 1) / 3")[0], json!([0.0, -2.0]));
    assert_eq!(page.rows("cart.speed", "limit 2 × wall.top")[0], json!([0.0, 10.0]));
    assert_eq!(page.rows("wall.top", "")[0], json!([0.0, 5.0]));
}

#[test]
fn no_curve_holds_its_value_through_an_outage() {
    let rules = "event wall { gap: f64<m> } stale 500 ms
        event bot { id: int, v: f64 } stale 1 s
        action cart { speed: f64<m/s> } stale 2 s fallback zero
        hard rule room: cart.speed * 1 s + 1 m <= wall.gap * wall.gap / 1 m
        soft rule near: cart.speed * 1 s - wall.gap < 0 m
        hard rule slow for each id reports: bot.v * bot.v < 100";
    let trace = "time,event,gap,speed,id,v\n0,wall,2,,,\n0,bot,,,1,3\n0.25,cart,,0,,\n\
        0.75,bot,,,2,4\n1.5,bot,,,2,4\n5,wall,3,,,\n5,bot,,,1,2\n";
    let page = Page::of(rules, trace);
    let limit = page.rows("cart.speed * 1 + 1", "limit wall.gap * wall.gap / 1");
    assert_eq!(limit, json!([[0.0, 4.0], [0.5, null], [5.0, 9.0], [5.0, 9.0]]));
    let margin = page.rows("cart.speed * 1 - wall.gap", "");
    assert_eq!(margin, json!([[0.25, -2.0], [0.5, null], [5.0, null]]));
    assert_eq!(
        page.rows("cart.speed", "proposed"),
        json!([[0.25, 0.0], [2.25, null], [5.0, null]])
    );
    let first = json!([[0.0, 9.0], [1.0, null], [5.0, 4.0], [5.0, 4.0]]);
    assert_eq!(page.rows("bot.v * bot.v", "id = 1"), first);
    assert_eq!(
        page.rows("bot.v * bot.v", "id = 2"),
        json!([[0.75, 16.0], [2.5, null], [5.0, null]])
    );
}

#[test]
fn the_slice_that_fails_most_is_named_first_and_has_its_curve() {
    let rules = "action go { id: int, v: f64 } fallback none hard rule slow for each id: go.v < 5";
    let mut trace = "time,id,v\n".to_owned();
    for step in 0..50 * 200 {
        let (round, id) = (step / 200, step % 200);
        let is_fast = id < 3 && round == 0 || id == 177 && round > 0;
        writeln!(trace, "{step},{id},{}", if is_fast { 9 } else { 1 }).unwrap();
    }
    let page = Page::of(rules, &trace);
    let table = page.0.split("class=\"slices").nth(1).unwrap().split("<tbody>").nth(1).unwrap();
    let cells = table.split("</td>").map(|cell| cell.rsplit('>').next().unwrap());
    assert_eq!(Vec::from_iter(cells.take(7)), ["id = 177", "49", "0", "0", "", "id = 0", "1"]);
    assert_eq!(page.rows("go.v", "id = 177")[0][1], 9.0);
}

#[test]
fn a_finding_names_only_its_own_slice() {
    let rules = "action go { id: int, v: f64 } fallback none
        hard rule each for each id: go.v < 1
        hard rule all: go.v < 2";
    let findings = Page::of(rules, "time,id,v\n0,7,3\n").findings();
    assert_eq!([&findings[0]["slice"], &findings[1]["slice"]], [&json!("id = 7"), &Value::Null]);
}

#[test]
fn it_lists_what_the_terminal_tells_with_all() {
    let rows = (0..40).map(|at| format!("{at},{}\n", [0.0, 0.7, 2.0, 2.0][at % 4]));
    let rules = "action cmd { v: f64 } fallback zero
        hard rule slow: cmd.v < 1
        soft rule calm: cmd.v < 0.5";
    let folder = Folder::new(rules, &format!("time,v\n{}", rows.collect::<String>()));
    let terminal = folder.run(&["--all"]).stdout;
    let told = terminal.lines().filter(|it| it.starts_with(['s', 'c']) && it.contains(" s (step"));
    let findings = Page::written(&folder, &["trace"]).findings();
    let heading = |it: &Value| [&it["title"], &it["when"]].map(|it| it.as_str().unwrap()).concat();
    assert_eq!(Vec::from_iter(findings.iter().map(heading)), Vec::from_iter(told));
    assert_eq!(findings.len(), 30);
    assert_eq!([&findings[0]["fails"], &findings[1]["fails"]], [false, true]);
    let strict = Page::written(&folder, &["trace", "--fail-on", "soft"]).findings();
    assert_eq!([&strict[0]["fails"], &strict[1]["fails"]], [true, false]);
}

#[test]
fn a_folder_names_what_was_skipped_and_the_options() {
    let folder = Folder::new(RULES, TRACE);
    std::fs::create_dir(folder.path("all")).unwrap();
    ["all/a.csv", "all/b.log", "all/c.txt"].iter().for_each(|it| folder.write(it, TRACE));
    let page = Page::written(&folder, &["all", "--set", "TOP=9m/s", "--fail-on", "none"]).0;
    let wanted = [
        "No findings in what could be read",
        "all/b.log",
        "all/c.txt",
        "--set TOP=9m/s",
        "--fail-on none",
        "Not counted under this",
    ];
    wanted.iter().for_each(|text| assert!(page.contains(text), "{text}"));
}

#[test]
fn what_a_function_compares_is_named_after_its_fields() {
    let rules = "event arm { name: [string], angle: [f64<rad>] }
        fn bent(joint: string) -> bool = arm.angle[index_of(arm.name, joint)] > 1 rad
        fn all_low() -> bool = max(a for a in arm.angle) < 3 rad
        hard rule elbow: bent(\"elbow\") and all_low()";
    let page = Page::of(rules, r#"{"time":0,"name":["hip","elbow"],"angle":[2.5,0.5]}"#);
    assert_eq!(page.rows("arm.angle[\"elbow\"]", "")[0], json!([0.0, 0.5]));
    assert_eq!(page.rows("max(arm.angle[…])", "limit 3 rad"), json!([[3.0]]));
}

#[test]
fn slices_and_queries_have_their_curves() {
    let rules = "event e { id: int, v: f64 }
        hard rule slow for each id: e.v < 50
        soft query mean: select avg(v) as mean from e#length(2) having avg(v) > 4.5";
    let rows = (0..7).map(|id| format!("{id},{id},{}\n", if id == 6 { 99 } else { id }));
    let page = Page::of(rules, &format!("time,id,v\n{}", rows.collect::<String>()));
    assert_eq!(page.rows("e.v", "id = 3"), json!([[3.0, 3.0], [6.0, 3.0]]));
    assert_eq!(page.rows("e.v", "id = 6"), json!([[6.0, 99.0], [6.0, 99.0]]));
    assert_eq!(page.rows("e.v", "other slices"), json!([[5.0, 5.0]]));
    assert_eq!(page.rows("mean.mean", ""), json!([[6.0, 52.0]]));
    assert_eq!(page.rows("mean.mean", "limit 4.5"), json!([[4.5]]));
}

#[test]
fn a_long_recording_stays_small_and_keeps_each_spike_and_violation() {
    let rules = "event e { v: f64 } hard rule low: e.v < 5 soft rule often: e.v < 0.5";
    let (mut random, mut trace) = (fastrand::Rng::with_seed(1), "time_ms,v\n".to_owned());
    let spikes: Vec<_> =
        (0..8).map(|nth| (nth * 12_000 + random.u32(..12_000), 10.0 + f64::from(nth))).collect();
    for time in 0..100_000 {
        let spike = spikes.iter().find(|it| it.0 == time).map(|it| it.1);
        let value = if time == 77_777 { -3.25 } else { spike.unwrap_or(random.f64()) };
        writeln!(trace, "{time},{value}").unwrap();
    }
    let page = Page::of(rules, &trace);
    assert!(page.0.len() < 4_000_000, "{}", page.0.len());
    assert!(page.0.contains("Not listed, for lack of room: often violated "));
    assert_eq!(page.findings().iter().filter(|it| it["title"] == "low violated").count(), 8);
    let seconds = |time: u32| f64::from(time) / 1000.0;
    let times: Value = spikes.iter().map(|it| json!([seconds(it.0), seconds(it.0)])).collect();
    assert_eq!(page.rows("e.v", "violated"), times);
    let rows: Vec<Vec<f64>> = serde_json::from_value(page.rows("e.v", "")).unwrap();
    for (nth, &(time, value)) in spikes.iter().chain(&[(77_777, -3.25)]).enumerate() {
        let row = rows.iter().rfind(|row| row[0] <= seconds(time)).unwrap();
        assert!(row[1..].contains(&value) && seconds(time) - row[0] < 0.1, "{row:?}");
        assert!(nth == 8 || *row == [seconds(time), value], "each finding has a close-up: {row:?}");
    }
}

fn random_value(random: &mut fastrand::Rng, slot: &Slot) -> Value {
    match &slot.shape {
        _ if random.u8(..) < 3 => Value::Null,
        Shape::Record(slots) => random_record(random, slots),
        Shape::Array(array) => (0..array.fixed_len.unwrap_or(3))
            .map(|_| random_value(random, &array.element))
            .collect(),
        Shape::Scalar(scalar) => match &scalar.kind {
            Kind::Bool => random.bool().into(),
            Kind::Int { .. } => random.u8(..4).into(),
            Kind::F32 | Kind::F64 => (f64::from(random.i8(-2..9)) / 4.0).into(),
            Kind::String => random.alphabetic().to_string().into(),
            Kind::Enum(names) => random.choice(names.iter()).unwrap().as_str().into(),
        },
    }
}

fn random_record(random: &mut fastrand::Rng, slots: &[Slot]) -> Value {
    let stored = slots.iter().filter(|slot| slot.is_stored());
    Value::Object(stored.map(|slot| (slot.name.clone(), random_value(random, slot))).collect())
}

#[test]
fn it_changes_no_verdict_of_any_example() {
    let mut random = fastrand::Rng::with_seed(2);
    for path in files(&repository().join("examples"), "wai") {
        let program = wai::load(&path, &[]).unwrap().program;
        let events: Vec<_> =
            program.schema.events.iter().filter(|it| !it.is_emitted || it.is_action).collect();
        let line = |step| {
            let event = random.choice(&events).unwrap();
            let mut record = random_record(&mut random, &event.fields);
            (record["time"], record["event"]) =
                ((f64::from(step) / 16.0).into(), event.name.as_str().into());
            format!("{record}\n")
        };
        let folder = Folder::new("", &(0..300).map(line).collect::<String>());
        let run = ["run", path.to_str().unwrap(), "trace", "--format", "json"];
        let (plain, reported) =
            (folder.wai(&run), folder.wai(&[&run[..], &["--report", "out.html"]].concat()));
        assert!(plain.code < 2, "{path:?}: {}", plain.stderr);
        assert_eq!((plain.code, plain.stdout), (reported.code, reported.stdout), "{path:?}");
        assert!(folder.path("out.html").exists());
    }
}

#[test]
fn it_replaces_no_input_and_fails_before_the_work() {
    let folder = Folder::new(RULES, TRACE);
    std::fs::create_dir(folder.path("bag")).unwrap();
    folder.write("bag/bag_0.mcap", "kept");
    folder.write("bag/metadata.yaml", "kept");
    folder.write("first.csv", CLEAN_TRACE);
    std::os::unix::fs::symlink("trace", folder.path("link")).unwrap();
    for option in ["--report", "--junit"] {
        for path in ["trace", "./bag/../rules.wai", "link", "first.csv", "bag/metadata.yaml"] {
            let ran = folder.run(&["bag", option, path]).exits(2).complains(&["would overwrite"]);
            assert_eq!(ran.stdout, "");
        }
        for path in ["absent/out", "bag", "new/", "trace/out"] {
            let ran = folder.run(&[option, path]).exits(2).complains(&["cannot write", path]);
            assert_eq!(ran.stdout, "");
        }
    }
    folder.run(&["--report", "out", "--junit", "./out"]).exits(2).complains(&["--report"]);
    assert_eq!((folder.read("trace"), folder.read("rules.wai")), (TRACE.into(), RULES.into()));
}

#[test]
fn of_many_recordings_those_with_the_most_findings_are_shown_whatever_the_cores() {
    let folder = Folder::new(RULES, TRACE);
    std::fs::create_dir(folder.path("all")).unwrap();
    (0..14).for_each(|nth| {
        folder.write(&format!("all/r_{nth}.csv"), if nth == 13 { TRACE } else { CLEAN_TRACE })
    });
    folder.write("all/r_14.csv", "garbage");
    let pages = ["1", "4"].map(|jobs| {
        folder.wai(&["run", "rules.wai", "all", "--report", "out.html", "-j", jobs]).exits(2);
        String::from_utf8(folder.read("out.html")).unwrap()
    });
    assert!(pages[0] == pages[1]);
    let shown: Vec<_> =
        (0..15).filter(|nth| pages[0].contains(&format!("id=\"r{nth}\""))).collect();
    assert_eq!(shown, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 13]);
    assert!(pages[0].contains("all/r_14.csv: "));
}
