//! The ten Timescales properties as counters and delay lines, without a branch.

use std::fs::File;
use std::hint::select_unpredictable;
use std::io::Read;

use bench_common::{Result, Table, Tally, measure};

pub enum Input<'a> {
    /// Times the monitor alone.
    Table(&'a Table),
    /// Reads the file once and prints the number of violations.
    JsonLines(&'a str),
}

/// `p`, `q`, `r` and `s`.
type Step = [bool; 4];

/// Further back than any bound.
const LONG_AGO: i64 = 1 << 40;

pub fn run(input: Input<'_>, name: &str, a: i64, b: i64) -> Result<()> {
    let go = Runner { input, a, b };
    match name {
        "AbsentAQ" => go.run(|m, [p, q, ..]| !m.recently(q) | m.since(!p, q)),
        "AbsentBR" => go.run(|m, [p, _, r, _]| !r | !m.recently(p)),
        "AbsentBQR" => go.run(|m, [p, q, r, _]| !m.closes(q, r) | m.bounded_since(!p, q)),
        "AlwaysAQ" => go.run(|m, [p, q, ..]| !m.recently(q) | m.since(p, q)),
        "AlwaysBR" => go.run(|m, [p, _, r, _]| !r | !m.recently(!p)),
        "AlwaysBQR" => go.run(|m, [p, q, r, _]| !m.closes(q, r) | m.bounded_since(p, q)),
        "RecurGLB" => go.run(|m, [p, ..]| m.recently(p)),
        "RecurBQR" => go.run(|m, [p, q, r, _]| {
            let recurs = m.recently(p | q);
            !m.closes(q, r) | m.since(recurs, q)
        }),
        "RespondGLB" => go.run(|m, [p, _, _, s]| m.responds(p, s)),
        "RespondBQR" => go.run(|m, [p, q, r, s]| {
            let responds = m.responds(p, s);
            !m.closes(q, r) | m.since(responds, q)
        }),
        _ => Err(format!("there is no property `{name}`").into()),
    }
}

/// One cell for each operator, which no property uses twice. The optimiser drops the unused ones.
struct Memory {
    a: i64,
    b: i64,
    age: i64,
    delayed_age: i64,
    /// Steps since the oldest unanswered `p`, or negative.
    waiting: i64,
    since: bool,
    opened: bool,
    line: Vec<bool>,
    position: usize,
}

impl Memory {
    fn new(a: i64, b: i64) -> Memory {
        let line = vec![false; (a as usize + 1).next_power_of_two()];
        let (age, delayed_age) = (LONG_AGO, LONG_AGO);
        Memory {
            a,
            b,
            age,
            delayed_age,
            waiting: -1,
            since: false,
            opened: false,
            line,
            position: 0,
        }
    }

    /// `once[:b] x`
    #[inline]
    fn recently(&mut self, x: bool) -> bool {
        self.age = select_unpredictable(x, 0, self.age + 1);
        self.age <= self.b
    }

    /// `once[a:b] x`
    #[inline]
    fn earlier(&mut self, x: bool) -> bool {
        let mask = self.line.len() - 1;
        self.line[self.position & mask] = x;
        let delayed = self.line[self.position.wrapping_sub(self.a as usize) & mask];
        self.position += 1;
        self.delayed_age = select_unpredictable(delayed, self.a, self.delayed_age + 1);
        self.delayed_age <= self.b
    }

    /// `x since y`
    #[inline]
    fn since(&mut self, x: bool, y: bool) -> bool {
        self.since = y | (x & self.since);
        self.since
    }

    /// `x since[a:b] y`
    #[inline]
    fn bounded_since(&mut self, x: bool, y: bool) -> bool {
        self.recently(!x);
        self.earlier(y) & (self.delayed_age <= self.age)
    }

    /// `r and not q and once q`
    #[inline]
    fn closes(&mut self, q: bool, r: bool) -> bool {
        self.opened |= q;
        r & !q & self.opened
    }

    /// `(s -> once[a:b] p) and not (not s since[b:] p)`
    #[inline]
    fn responds(&mut self, p: bool, s: bool) -> bool {
        self.waiting =
            select_unpredictable(s | (self.waiting < 0), i64::from(p) - 1, self.waiting + 1);
        (!s | self.earlier(p)) & (self.waiting < self.b)
    }
}

struct Runner<'a> {
    input: Input<'a>,
    a: i64,
    b: i64,
}

impl Runner<'_> {
    fn run(&self, holds: impl Fn(&mut Memory, Step) -> bool) -> Result<()> {
        match self.input {
            Input::Table(table) => {
                let steps =
                    table.map(["p", "q", "r", "s"], |atoms| atoms.map(|atom| atom != 0.0))?;
                let pass = |_: &mut ()| {
                    let (mut memory, mut tally) = (Memory::new(self.a, self.b), Tally::default());
                    for (index, &step) in (0..).zip(&steps) {
                        tally.step(index, !holds(&mut memory, step));
                    }
                    Ok(tally)
                };
                measure(|| Ok(()), pass)
            }
            Input::JsonLines(path) => {
                let (mut memory, mut violations) = (Memory::new(self.a, self.b), 0);
                read_json_lines(path, |step| violations += u64::from(!holds(&mut memory, step)))?;
                println!("{violations}");
                Ok(())
            }
        }
    }
}

/// Reads only what the benchmark writes, `{"time":7,"p":true,"q":false}`, and validates nothing.
fn read_json_lines(path: &str, mut visit: impl FnMut(Step)) -> Result<()> {
    let (mut file, mut buffer, mut kept) = (File::open(path)?, vec![0; 1 << 16], 0);
    loop {
        let filled = kept + file.read(&mut buffer[kept..])?;
        let Some(last) = buffer[..filled].iter().rposition(|&byte| byte == b'\n') else {
            return Ok(());
        };
        let mut at = 0;
        while at < last {
            at += r#"{"time":"#.len();
            while buffer[at].is_ascii_digit() {
                at += 1;
            }
            let mut step = Step::default();
            while buffer[at] == b',' {
                let is_true = buffer[at + r#","p":"#.len()] == b't';
                step[usize::from(buffer[at + 2] - b'p')] = is_true;
                at += r#","p":false"#.len() - usize::from(is_true);
            }
            at += "}\n".len();
            visit(step);
        }
        buffer.copy_within(at..filled, 0);
        kept = filled - at;
    }
}
