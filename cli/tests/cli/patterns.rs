//! What a finding says of a pattern.

use serde_json::json;

use crate::support::Folder;

const RULES: &str = r#"
event door { state: string }
event lock { id: int }
event unlock { id: int }
action drive { }

hard property shut: follows fsm {
  open   { door(state == "shut") -> closed, door -> open }
  closed { door(state == "shut") -> closed, door -> open, drive -> closed }
}
hard property paired for each id: follows ere (lock unlock)*
hard property nested: follows cfg { S -> S lock S unlock(id > 0) | empty }
"#;

const TRACE: &str = "time,event,state,id
0,drive,,
1,door,,
2,drive,,
3,lock,,4
4,lock,,4
5,unlock,,0
";

#[test]
fn json_gives_the_state_and_what_was_expected() {
    let ran = Folder::new(RULES, TRACE).run(&["--format", "json"]).exits(1);
    let (actions, violations) = (ran.of_kind("action"), ran.of_kind("violation"));
    assert_eq!(
        actions[0]["patterns"],
        json!([{"check": "shut", "state": "open", "expected": ["door(state == \"shut\")", "door"]}])
    );
    let doubtful = &actions[1]["patterns"][0];
    assert_eq!(
        (&doubtful["state"], &doubtful["states"]),
        (&json!(null), &json!(["open", "closed"]))
    );
    assert_eq!(
        violations[0],
        json!({"kind": "violation", "step": 4, "time": 4.0, "check": "paired", "key": {"id": 4},
               "state": "after lock", "expected": ["unlock"]})
    );
    let nested = violations.iter().find(|line| line["check"] == "nested").unwrap();
    assert_eq!(nested["state"], "S -> S . lock S unlock(id > 0)");
    assert_eq!(nested["expected"], json!(["lock", "unlock(id > 0)"]));
}

#[test]
fn text_gives_them_too() {
    insta::assert_snapshot!(Folder::new(RULES, TRACE).run(&[]).exits(1).stdout);
}
