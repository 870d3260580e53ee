//! The IR's statements as C's.

use wai_ir::report::{Site, offset};
use wai_ir::{Binary, Block, Fold, FoldOp, Place, Report, Stmt, Value, Width};

use super::value::{binary, constant, store};
use super::{Writer, c_type};

impl Writer<'_> {
    pub fn block(&mut self, block: &Block) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Let(value) => {
                if let Some(expression) = self.expression(*value) {
                    self.define(*value, &expression);
                }
            }
            Stmt::Write(Place::Local(local), value) => {
                self.out.line(format!("l{local} = {};", self.get(*value)));
            }
            Stmt::Write(place @ (Place::Cell(cell) | Place::Row(cell, _)), value) => {
                let width = Width::of(self.function.ty(*value));
                self.out.line(store(width, &self.cell_pointer(*cell, *place), &self.get(*value)));
            }
            Stmt::Store(address, width, value) => {
                self.out.line(store(*width, &self.pointer(*address), &self.get(*value)));
            }
            Stmt::Copy { to, from, bytes } => {
                let (to, from, bytes) = (self.pointer(*to), self.pointer(*from), self.get(*bytes));
                self.out.line(format!("memmove({to}, {from}, (size_t){bytes});"));
            }
            Stmt::If { condition, then, otherwise, is_rare } => {
                let condition = self.get(*condition);
                self.out.open(match is_rare {
                    true => format!("if (WAI_RARELY({condition}))"),
                    false => format!("if ({condition})"),
                });
                self.block(then);
                if !otherwise.is_empty() {
                    self.out.reopen("else");
                    self.block(otherwise);
                }
                self.out.close("");
            }
            Stmt::Switch(value, cases) => self.switch(&self.get(*value), cases),
            Stmt::Loop(body) => {
                self.out.open("for (;;)");
                self.block(body);
                self.out.close("");
            }
            Stmt::Break => self.out.line("break;"),
            Stmt::Return(Some(value)) => self.out.line(format!("return {};", self.get(*value))),
            Stmt::Return(None) => self.out.line("return;"),
            Stmt::Call { function, args, result } => {
                let Some(callee) = self.callee(*function) else { return };
                let args: String = args.iter().map(|&arg| format!(", {}", self.get(arg))).collect();
                let call = format!("{callee}(state, input, host{args})");
                match result {
                    Some(result) => self.define(*result, &call),
                    None => self.out.line(call + ";"),
                }
            }
            Stmt::Fold(fold) => self.fold(fold),
            Stmt::Report(report) => self.report(report),
            Stmt::IfLive(_, body) => self.block(body),
        }
    }

    fn define(&mut self, value: Value, expression: &str) {
        let ty = c_type(self.function.ty(value));
        self.out.line(match self.used.contains(&value) {
            true => format!("const {ty} {} = {expression};", self.get(value)),
            false => format!("(void)({expression});"),
        });
    }

    /// Not C's `switch`, which would catch the `break` of a loop round it.
    fn switch(&mut self, value: &str, cases: &[Block]) {
        for (index, case) in cases.iter().enumerate() {
            match (index, index + 1 == cases.len()) {
                (0, true) => self.out.open(format!("(void){value};")),
                (0, false) => self.out.open(format!("if ({value} == 0)")),
                (_, false) => self.out.reopen(format!("else if ({value} == {index})")),
                (_, true) => self.out.reopen("else"),
            }
            self.block(case);
        }
        self.out.close("");
    }

    fn fold(&mut self, fold: &Fold) {
        for accumulator in &fold.accumulators {
            let (ty, total) = (self.function.ty(accumulator.result), self.get(accumulator.result));
            let identity = constant(ty, accumulator.op.identity(ty));
            self.out.line(format!("{} {total} = {identity};", c_type(ty)));
        }
        let (index, len) = (self.get(fold.index), self.get(fold.len));
        self.out.open(format!("for (int64_t {index} = 0; {index} < {len}; {index}++)"));
        self.block(&fold.body);
        for accumulator in &fold.accumulators {
            let (total, input) = (self.get(accumulator.result), self.get(accumulator.input));
            let ty = self.function.ty(accumulator.result);
            let new = match accumulator.op {
                FoldOp::Min => format!("{input} < {total} ? {input} : {total}"),
                FoldOp::Max => format!("{total} < {input} ? {input} : {total}"),
                FoldOp::Sum | FoldOp::Count => binary(Binary::Add, ty, &total, &input),
                FoldOp::Any => binary(Binary::Or, ty, &total, &input),
            };
            self.out.line(format!("{total} = {new};"));
        }
        self.out.close("");
    }

    fn report(&mut self, report: &Report) {
        self.out.open("");
        self.out.line("unsigned char *const report = host->cursor;");
        let mut size = report.bytes.to_string();
        if let Some(span) = report.content {
            let (bytes, from) = (self.get(span.bytes), self.layout.regions[span.region.0 as usize]);
            let content = offset::CONTENT;
            self.out.line(format!("memcpy(report + {content}, state + {from}, (size_t){bytes});"));
            size = format!("wai_max({size}, {content} + {bytes})");
        }
        let head = [(offset::SITE, report.site.0.to_string()), (offset::SIZE, size.clone())];
        for (offset, value) in head {
            self.out.line(store(Width::U32, &format!("report + {offset}"), &value));
        }
        for &(offset, width, value) in &report.fields {
            self.out.line(store(width, &format!("report + {offset}"), &self.get(value)));
        }
        self.out.line(format!("host->cursor = report + {size};"));
        if !self.is_brief && !matches!(self.module.sites[report.site.0 as usize], Site::Part(_)) {
            self.out.line("if (WAI_RARELY(host->cursor > host->limit)) host->drain(host);");
        }
        self.out.close("");
    }
}
