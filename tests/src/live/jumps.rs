//! A gate whose clock jumps is held against one whose clock does not.

use fastrand::Rng;
use wai_schema::NANOS_PER_SECOND;

use super::{is_blocked, line, releases, send, start};
use crate::agreement::seeds;
use crate::model::Stamped;
use crate::random::{Feature, Generator};

/// A jump revokes what stands, which rules that read the action would tell, so nothing stands here.
/// It may also block until the sensors have spoken again; after that, nothing shows of it.
#[test]
fn a_jump_back_forgets_nothing() {
    let mut stops = 0;
    for seed in seeds() {
        let (mut features, mut rng) = (Feature::mix(seed), Rng::with_seed(seed));
        features.retain(|&feature| feature != Feature::Fallbacks);
        let mut generator = Generator::new(seed, &features);
        let (trace, program) = (generator.trace(), generator.program());
        let source = program.source();
        let [mut steady, mut jumpy] = [(); 2].map(|()| start(&source, None));
        let (mut setback, mut shown) = (0, source.clone());
        for stamped in &trace {
            let mut lines = vec![(stamped.clone(), setback)];
            if rng.u8(..15) == 0 {
                // Further than any two stamps are apart, so that it cannot be a return.
                setback += 100 * (trace[trace.len() - 1].time - trace[0].time) + NANOS_PER_SECOND;
                lines.push((Stamped { time: stamped.time, event: None }, setback));
            }
            let mut have_differed = false;
            for (stamped, setback) in lines {
                let early =
                    line(program, &Stamped { time: stamped.time - setback, ..stamped.clone() });
                shown += &format!("\n{early}");
                let (expected, found) =
                    (send(&mut steady, &line(program, &stamped)), send(&mut jumpy, &early));
                stops += expected.iter().filter(|it| setback > 0 && is_blocked(it)).count();
                if releases(&expected) != releases(&found) {
                    let holds_back =
                        found.iter().any(|it| is_blocked(it) || it["outcome"] == "modified");
                    let lets_through = expected.iter().any(|stop| {
                        let is_same = |it: &&serde_json::Value| it["action"] == stop["action"];
                        is_blocked(stop) && !found.iter().filter(is_same).any(is_blocked)
                    });
                    assert!(
                        holds_back && !lets_through,
                        "WAI_SEED={seed}\n{shown}\n{expected:#?}\n{found:#?}"
                    );
                    have_differed = true;
                }
            }
            if have_differed {
                break;
            }
        }
    }
    println!("{stops} stops after a jump");
    assert!(seeds().count() < 20 || stops > 0);
}
