//! `wai fmt`

use std::fs;

use wai_syntax::{PieceKind, pieces};

use crate::documents::files;
use crate::support::{Folder, RULES, repository};

#[test]
fn spacing_indentation_and_blank_lines_are_set_and_comments_kept() {
    let untidy = "\n\nuse std.lidar . { clearance,in_sector }   const A=-1m/s//  why  \n\n\n\
        event e{x:f64<m> in - 1 .. 1,ys:[ f32 ;3 ]}stale 5ms\n\
        \t/// Doc.\n  hard rule r : once [ 0 s : 2s ] (e . x>0)\n\
        // more\nand abs ( e.ys [0] )<=2 *-3\n\
        test \"t\"{\n\nat 0s:e{x:1m}\nexpect nothing\n// end\n\n   }";
    let tidy = "\
use std.lidar.{clearance, in_sector}
const A = -1 m/s //  why

event e { x: f64<m> in -1..1, ys: [f32; 3] } stale 5 ms
/// Doc.
hard rule r: once[0 s:2 s] (e.x > 0)
  // more
  and abs(e.ys[0]) <= 2 * -3
test \"t\" {
  at 0 s: e { x: 1 m }
    expect nothing
  // end
}
";
    assert_eq!(wai::format(untidy).unwrap(), tidy);
    assert_eq!(wai::format(&untidy.replace('\n', "\r\n")).unwrap(), tidy.replace('\n', "\r\n"));
    assert_eq!(
        wai::format("hard property p:never ere(a|b(x*2>-1))* ~ c + (d)").unwrap(),
        "hard property p: never ere (a | b(x * 2 > -1))* ~c+ (d)\n"
    );
    assert_eq!(wai::format(" \n").unwrap(), "");
}

#[test]
fn check_changes_nothing_and_a_broken_file_is_left_alone() {
    let (untidy, broken) = (RULES.replace(" = ", "="), "const  A = (1");
    let folder = Folder::new(&untidy, "");
    let read = |name| fs::read_to_string(folder.path(name)).unwrap();
    assert_eq!(
        folder.wai(&["fmt", "--check", "rules.wai"]).exits(1).stdout,
        "rules.wai:4: not formatted\n"
    );
    assert_eq!(read("rules.wai"), untidy);
    folder.write("broken.wai", broken);
    folder.wai(&["fmt", ".", "absent.wai"]).exits(2).complains(&["broken.wai", "absent.wai"]);
    assert_eq!((read("rules.wai"), read("broken.wai")), (RULES.into(), broken.into()));
    folder.wai(&["fmt", "--check", "rules.wai"]).exits(0);
}

/// Every rule file and every block of the manuals.
pub fn corpus() -> Vec<String> {
    let read = |path| fs::read_to_string(path).unwrap();
    let all =
        |folder, extension| files(&repository().join(folder), extension).into_iter().map(read);
    let blocks = all("docs", "md").flat_map(|page| {
        Vec::from_iter(
            page.split("```wai\n").skip(1).map(|it| it.split("```").next().unwrap().into()),
        )
    });
    all("examples", "wai").chain(all("stdlib", "wai")).chain(blocks).collect()
}

/// Widens the gaps between tokens, and with `breaks` puts comments and line breaks into some.
fn scramble(text: &str, random: &mut fastrand::Rng, breaks: bool) -> String {
    let (mut out, mut done) = (String::new(), 0);
    for piece in pieces(text) {
        let gap = &text[done..piece.start];
        out += gap;
        if breaks && !gap.is_empty() && piece.kind != PieceKind::Unit && random.u8(..8) == 0 {
            out += ["\n ", " // note\n ", "\n\n\n "][random.usize(..3)];
        }
        if !gap.is_empty() && !piece.starts_item {
            out += &" \t  "[..random.usize(..4)];
        }
        out += piece.text;
        done = piece.end();
    }
    out
}

#[test]
fn formatting_is_idempotent_and_keeps_the_meaning_and_the_comments() {
    let meaning = |text: &str| {
        let program = wai::compile(text).ok()?;
        Some(wai_lower::lower(&program, wai::Detail::Causes).ok()?.to_string())
    };
    let comments = |text: &str| {
        let all = pieces(text).into_iter().filter(|piece| piece.kind == PieceKind::Comment);
        Vec::from_iter(all.map(|piece| piece.text.to_owned()))
    };
    let (mut random, mut compared) = (fastrand::Rng::with_seed(1), 0);
    for text in corpus() {
        let tidy = wai::format(&text).unwrap();
        assert_eq!(wai::format(&scramble(&text, &mut random, false)).unwrap(), tidy);
        for _ in 0..3 {
            let untidy = scramble(&text, &mut random, true);
            if wai_syntax::parse(&untidy).items.iter().any(|item| !item.1.problems.is_empty()) {
                continue;
            }
            let tidy = wai::format(&untidy).expect(&untidy);
            assert_eq!(wai::format(&tidy).unwrap(), tidy);
            assert_eq!(comments(&tidy), comments(&untidy));
            let before = meaning(&untidy);
            assert_eq!(meaning(&tidy), before, "{untidy}");
            compared += usize::from(before.is_some());
        }
    }
    assert!(compared > 50, "{compared}");
}
