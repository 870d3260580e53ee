//! Parsing a CSV file in pieces, on all cores.
//!
//! A piece is whole lines, and is parsed on the guess that it starts a row and that nothing is
//! wrong with it. If that fails, it and those after it are put back and read one row after
//! another, so every result and every error is the one that a single thread gives.

use wai_columns::Columns;
use wai_columns::text::Grid;
use wai_schema::Batch;

use super::rows::Parser;
use crate::ahead::Ahead;
use crate::text::{Clock, Input};
use crate::trace::Origins;

/// Short rows can make long records. A piece is put back if its records take more than this.
const MAX_RECORD_BYTES: usize = 4 << 20;
const MAX_PAUSE: u32 = 256;

pub(super) struct Pieces {
    ahead: Ahead<Box<Piece>>,
    /// The next, once it is known to be right.
    ready: Option<Box<Piece>>,
    spare: Option<Box<Piece>>,
    /// Whether columns were asked for since records last were.
    wants_columns: bool,
    /// How many more buffers to leave to the single thread, and how many after the next failure.
    pause: u32,
    next_pause: u32,
}

struct Piece {
    parser: Parser,
    text: Vec<u8>,
    len: usize,
    grid: Grid,
    /// It has either these or a batch.
    columns: Option<Columns>,
    batch: Batch,
    /// With the lines counted from 0.
    origins: Origins,
    /// How many lines it has, if all were read.
    lines: Option<u64>,
}

impl Pieces {
    pub fn new() -> Pieces {
        let ahead = Ahead::new();
        Pieces { ahead, ready: None, spare: None, wants_columns: false, pause: 0, next_pause: 0 }
    }

    /// Gives the records of the next piece. If it does not, the input has all that is left.
    pub fn read(
        &mut self,
        input: &mut Input,
        parser: &mut Parser,
        batch: &mut Batch,
        origins: &mut Origins,
    ) -> bool {
        if self.pause > 0 {
            self.pause -= u32::from(input.lines().is_empty());
            return false;
        }
        let piece = self.next(input, parser);
        self.wants_columns = false;
        let Some(mut piece) = piece else { return false };
        if piece.columns.is_some() {
            piece.parse(false);
        }
        if piece.lines.is_none() {
            self.put_back(&piece, input);
            parser.mark(input.lines());
            return false;
        }
        std::mem::swap(batch, &mut piece.batch);
        origins.extend(piece.origins.iter().map(|&(start, line)| (start, input.line + line)));
        self.finish(piece, input, parser);
        true
    }

    pub fn read_columns(&mut self, input: &mut Input, parser: &mut Parser) -> Option<Columns> {
        self.wants_columns = true;
        let mut piece = (self.pause == 0).then(|| self.next(input, parser))??;
        let columns = piece.columns.take();
        match columns {
            Some(_) => self.finish(piece, input, parser),
            None => self.ready = Some(piece),
        }
        columns
    }

    fn next(&mut self, input: &mut Input, parser: &mut Parser) -> Option<Box<Piece>> {
        if self.ready.is_some() || self.ahead.is_empty() && !input.lines().is_empty() {
            return self.ready.take();
        }
        self.top_up(input, parser);
        match self.ahead.pop() {
            Some(piece) if piece.follows(parser) => return Some(piece),
            Some(piece) => self.put_back(&piece, input),
            None => {}
        }
        parser.mark(input.lines());
        None
    }

    fn finish(&mut self, piece: Box<Piece>, input: &mut Input, parser: &mut Parser) {
        parser.follow(&piece.parser);
        input.consume(0, piece.lines.unwrap_or(0));
        (self.spare, self.next_pause) = (Some(piece), self.next_pause / 2);
        if self.ahead.is_empty() {
            parser.mark(input.lines());
        }
    }

    fn top_up(&mut self, input: &mut Input, parser: &Parser) {
        while self.ahead.has_room(0) {
            let mut piece = self.spare.take().unwrap_or_else(|| Piece::new(parser.sibling()));
            let Some(len) = input.take_lines(&mut piece.text) else {
                return self.spare = Some(piece);
            };
            piece.len = len;
            piece.parser.rows.cells.learn_from(&parser.rows.cells);
            let wants_columns = self.wants_columns;
            self.ahead.push(len + MAX_RECORD_BYTES / 4, move || {
                piece.parse(wants_columns);
                piece
            });
        }
    }

    fn put_back(&mut self, first: &Piece, input: &mut Input) {
        let mut lines = first.text[..first.len].to_vec();
        while let Some(piece) = self.ahead.pop() {
            lines.extend_from_slice(&piece.text[..piece.len]);
        }
        input.unread(&lines);
        self.pause = self.next_pause;
        self.next_pause = MAX_PAUSE.min(2 * self.next_pause + 1);
    }
}

impl Piece {
    fn new(parser: Parser) -> Box<Piece> {
        let (text, grid, batch, origins) = Default::default();
        Box::new(Piece { parser, text, len: 0, grid, columns: None, batch, origins, lines: None })
    }

    fn parse(&mut self, wants_columns: bool) {
        self.parser.rows.clock = Clock::START;
        let text = &self.text[..self.len];
        self.columns = wants_columns.then(|| self.parser.read_grid(text, &mut self.grid)).flatten();
        self.lines = self.columns.as_ref().map(|it| it.rows() as u64).or_else(|| self.parse_rows());
    }

    fn parse_rows(&mut self) -> Option<u64> {
        let Piece { parser, batch, origins, .. } = self;
        let (mut rest, mut line) = (&self.text[..self.len], 0);
        batch.clear();
        origins.clear();
        parser.mark(rest);
        loop {
            let (bytes, lines) = parser.read_plain((rest, line), MAX_RECORD_BYTES, batch, origins);
            (rest, line) = (&rest[bytes..], line + lines);
            if rest.is_empty() {
                return Some(line);
            }
            let has_room = batch.bytes().len() < MAX_RECORD_BYTES;
            let row = rest.split_off(..parser.splitter.split(rest).filter(|_| has_room)?)?;
            line += parser.read_split((row, line), false, batch, origins).ok()?;
        }
    }

    /// Whether it was read as `before` would have gone on to read it.
    fn follows(&self, before: &Parser) -> bool {
        let (own, before) = (&self.parser.rows, &before.rows);
        let times = self.columns.as_ref().map_or(self.batch.bytes(), |it| &it.times);
        let first = times.first_chunk().map(|time| i64::from_le_bytes(*time));
        self.lines.is_some()
            && own.cells.point == before.cells.point
            && first.is_none_or(|time| { before.clock }.advance(time).is_ok())
    }
}
