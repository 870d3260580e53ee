//! Patterns by their definitions: all that a part matches, looking ahead from where it starts.

use std::fmt;

use fastrand::Rng;

use super::{EVENTS, Event, Row};

enum Pattern {
    /// With the earlier tag whose `id` it must have, and what its `x` must be above.
    Event {
        kind: usize,
        tag: Option<usize>,
        like: Option<usize>,
        floor: i64,
    },
    Interval(i64),
    Every(Box<Pattern>),
    Then(Box<[Pattern; 2]>),
    And(Box<[Pattern; 2]>),
    AndNot(Box<[Pattern; 2]>),
    Or(Box<[Pattern; 2]>),
    Within(Box<Pattern>, i64),
    Times(Box<Pattern>, usize),
}

/// It selects the `x` of each tag.
pub struct Whole {
    pattern: Pattern,
    tags: usize,
}

/// A time, and the step; timers come before the events of their instant.
type Moment = (i64, Option<usize>);
type Tags = Vec<Option<Event>>;

/// Every match, and when it became false if it did.
type Run = (Vec<(Moment, Tags)>, Option<Moment>);

/// `tags` counts those so far; without it, no event is tagged.
fn random(
    rng: &mut Rng,
    depth: u32,
    may_repeat: bool,
    tags: &mut Option<usize>,
    earlier: &[usize],
) -> Pattern {
    let part = |rng: &mut Rng, may_repeat, tags: &mut Option<usize>| {
        random(rng, depth - 1, may_repeat, tags, earlier)
    };
    match if depth == 0 { 0 } else { rng.u8(..12) } {
        1..=3 => {
            let from = tags.unwrap_or(0);
            let first = part(rng, may_repeat, tags);
            let earlier = &Vec::from_iter(earlier.iter().copied().chain(from..tags.unwrap_or(0)));
            Pattern::Then([first, random(rng, depth - 1, may_repeat, tags, earlier)].into())
        }
        4..=6 if may_repeat => Pattern::Every(part(rng, false, tags).into()),
        4 => Pattern::Interval(rng.i64(1..6)),
        7 => {
            let first = part(rng, false, tags);
            let first = if may_repeat && rng.bool() { Pattern::Every(first.into()) } else { first };
            Pattern::And([first, part(rng, false, tags)].into())
        }
        8 => Pattern::AndNot([part(rng, may_repeat, tags), part(rng, false, &mut None)].into()),
        9 => Pattern::Or([part(rng, false, tags), part(rng, false, tags)].into()),
        10 => Pattern::Within(part(rng, may_repeat, tags).into(), rng.i64(1..12)),
        11 => Pattern::Times(part(rng, false, &mut None).into(), rng.usize(1..4)),
        _ => {
            let tag = tags.as_mut().map(|count| std::mem::replace(count, *count + 1));
            let like = rng.choice(earlier).copied().filter(|_| rng.bool());
            Pattern::Event { kind: rng.usize(..3), tag, like, floor: rng.i64(-1..3) }
        }
    }
}

impl Whole {
    pub fn random(rng: &mut Rng) -> Whole {
        let mut tags = Some(0);
        let pattern = match rng.u8(..3) {
            0 => Pattern::Every(random(rng, 3, false, &mut tags, &[]).into()),
            1 => {
                let first = Pattern::Every(random(rng, 0, false, &mut tags, &[]).into());
                Pattern::Then([first, random(rng, 2, true, &mut tags, &[0])].into())
            }
            _ => random(rng, 3, true, &mut tags, &[]),
        };
        Whole { pattern, tags: tags.unwrap() }
    }

    pub fn rows(&self, trace: &[Event]) -> Vec<Row> {
        let row = |((time, step), tags): (Moment, Tags)| {
            let values = tags.iter().map(|tag| tag.and_then(|event| event.x).map(|x| x as f64));
            (time, step.map(|step| step as u64), values.chain([Some(0.0)]).collect())
        };
        self.pattern
            .run(trace, (trace[0].time, None), &vec![None; self.tags])
            .0
            .into_iter()
            .map(row)
            .collect()
    }
}

impl Pattern {
    fn run(&self, trace: &[Event], start: Moment, tags: &Tags) -> Run {
        let timer = |period: i64| {
            Some((start.0 + period, None)).filter(|due| due.0 <= trace[trace.len() - 1].time)
        };
        let run = |part: &Pattern| part.run(trace, start, tags);
        match self {
            &Pattern::Event { kind, tag, like, floor } => {
                let fits = |&(at, event): &(usize, &Event)| {
                    let is_like = |like: usize| {
                        event.id.is_some() && tags[like].is_some_and(|it| it.id == event.id)
                    };
                    (event.time, Some(at)) > start
                        && event.kind == kind
                        && event.x > Some(floor)
                        && like.is_none_or(is_like)
                };
                let found = trace.iter().enumerate().find(fits).map(|(at, &event)| {
                    let tagged = (0..tags.len())
                        .map(|other| if tag == Some(other) { Some(event) } else { tags[other] });
                    ((event.time, Some(at)), tagged.collect())
                });
                (found.into_iter().collect(), None)
            }
            Pattern::Interval(period) => {
                (timer(*period).map(|due| (due, tags.clone())).into_iter().collect(), None)
            }
            Pattern::Every(body) => {
                let (mut all, mut next) = (Vec::new(), Some(start));
                while let Some(start) = next {
                    let (matches, failure) = body.run(trace, start, tags);
                    next = matches.first().map(|it| it.0).or(failure);
                    all.extend(matches);
                }
                (all, None)
            }
            Pattern::Then(parts) => then(run(&parts[0]), &parts[1], trace),
            Pattern::Times(body, count) => {
                (1..*count).fold(run(body), |so_far, _| then(so_far, body, trace))
            }
            Pattern::And(parts) => {
                let [(left, a), (right, b)] = parts.each_ref().map(run);
                let pairs = left.iter().flat_map(|left| {
                    right.iter().map(|right| {
                        (
                            left.0.max(right.0),
                            left.1.iter().zip(&right.1).map(|(a, b)| a.or(*b)).collect(),
                        )
                    })
                });
                (pairs.collect(), a.into_iter().chain(b).min())
            }
            Pattern::AndNot(parts) => cut(run(&parts[0]), run(&parts[1]).0.first().map(|it| it.0)),
            Pattern::Within(body, period) => cut(run(body), timer(*period)),
            Pattern::Or(parts) => {
                let [(left, a), (right, b)] = parts.each_ref().map(run);
                (
                    left.into_iter().chain(right).min_by_key(|it| it.0).into_iter().collect(),
                    a.zip(b).map(|(a, b)| a.max(b)),
                )
            }
        }
    }
}

/// A failure counts only in a pattern without `every`, which has at most one match.
fn then((matches, mut failure): Run, next: &Pattern, trace: &[Event]) -> Run {
    let mut all = Vec::new();
    for (moment, tags) in matches {
        let rest = next.run(trace, moment, &tags);
        all.extend(rest.0);
        failure = rest.1;
    }
    (all, failure)
}

fn cut((mut matches, failure): Run, end: Option<Moment>) -> Run {
    matches.retain(|it| end.is_none_or(|end| it.0 < end));
    let failure = failure.into_iter().chain(end).min().filter(|_| matches.is_empty());
    (matches, failure)
}

impl fmt::Display for Whole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns: String = (0..self.tags).map(|tag| format!("t{tag}.x as v{tag}, ")).collect();
        write!(f, "select {columns}0 as zero from pattern [{}]", self.pattern)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Pattern::Event { kind, tag, like, floor } => {
                let tag = tag.map(|tag| format!("t{tag}=")).unwrap_or_default();
                let like = like.map(|like| format!(", id = t{like}.id")).unwrap_or_default();
                write!(f, "{tag}{}(x > {floor}{like})", EVENTS[*kind])
            }
            Pattern::Interval(period) => write!(f, "timer:interval({period} sec)"),
            Pattern::Every(body) => write!(f, "(every {body})"),
            Pattern::Then(it) => write!(f, "({} -> {})", it[0], it[1]),
            Pattern::And(it) => write!(f, "({} and {})", it[0], it[1]),
            Pattern::AndNot(it) => write!(f, "({} and not {})", it[0], it[1]),
            Pattern::Or(it) => write!(f, "({} or {})", it[0], it[1]),
            Pattern::Within(body, period) => write!(f, "({body} where timer:within({period} sec))"),
            Pattern::Times(body, count) => write!(f, "([{count}] {body})"),
        }
    }
}
