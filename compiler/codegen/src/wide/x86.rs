//! A [`Kernel`] as a function in AVX2 or AVX-512.
//!
//! It takes the frame, the number of rounds, which is not 0, the bytes from one element to the
//! next, and the first window. The frame has a register's room for each slot, and then for what does
//! not fit the registers.

use iced_x86::Code::{self, *};
use iced_x86::Register::{self, K1, R8, RCX, RDI, RDX, RSI};
use iced_x86::{Encoder, IcedError, Instruction, MemoryOperand};
use wai_ir::{Binary, Ty};

use super::kernel::{Kernel, Lane, Step, Vector};

const FRAME: Register = RDI;
const ROUNDS: Register = RSI;
const STRIDE: Register = RDX;
const WINDOW: Register = RCX;
const THREE_STRIDES: Register = R8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extension {
    Avx2,
    Avx512,
}

impl Extension {
    /// Of a register.
    pub fn bytes(self) -> usize {
        self.pick(32, 64)
    }

    fn pick<T>(self, avx2: T, avx512: T) -> T {
        if self == Extension::Avx2 { avx2 } else { avx512 }
    }
}

/// The machine code, and the bytes of its frame.
pub(super) fn assemble(kernel: &Kernel, extension: Extension) -> Encoded<(Vec<u8>, usize)> {
    let mut places = vec![Place::default(); kernel.steps.len()];
    for (at, step) in kernel.steps.iter().enumerate().rev() {
        step.operands().into_iter().for_each(|operand| places[operand].uses.push(at));
    }
    let mut assembler = Assembler {
        extension,
        encoder: Encoder::new(64),
        size: 0,
        places,
        held: vec![None; extension.pick(16, 32)],
        rooms: kernel.slots.len(),
    };
    assembler.function(kernel)?;
    Ok((assembler.encoder.take_buffer(), assembler.rooms * extension.bytes()))
}

type Encoded<T = ()> = Result<T, IcedError>;

/// Where a vector is.
#[derive(Clone, Default)]
struct Place {
    register: Option<usize>,
    room: Option<usize>,
    /// The steps that have yet to read it, the next one last.
    uses: Vec<usize>,
}

struct Assembler {
    extension: Extension,
    encoder: Encoder,
    size: u64,
    places: Vec<Place>,
    /// By register.
    held: Vec<Option<Vector>>,
    /// How many the frame has so far.
    rooms: usize,
}

/// An instruction's last source.
#[derive(Clone, Copy)]
enum Source {
    Register(usize),
    Room(usize),
}

impl Assembler {
    fn function(&mut self, kernel: &Kernel) -> Encoded {
        let thrice = MemoryOperand::with_base_index_scale(STRIDE, STRIDE, 2);
        self.emit(Instruction::with2(Lea_r64_m, THREE_STRIDES, thrice))?;
        let start = self.size;
        for (vector, &step) in kernel.steps.iter().enumerate() {
            self.step(vector, step)?;
        }
        self.emit(Instruction::with1(Dec_rm64, ROUNDS))?;
        self.emit(Instruction::with_branch(Jne_rel32_64, start))?;
        self.emit(Ok(Instruction::with(VEX_Vzeroupper)))?;
        self.emit(Ok(Instruction::with(Retnq)))
    }

    fn step(&mut self, vector: Vector, step: Step) -> Encoded {
        if let Step::Slot(room) = step {
            self.places[vector].room = Some(room);
            return Ok(());
        }
        // Only arithmetic reads its last source from memory.
        let is_arithmetic = matches!(step, Step::Binary(..) | Step::SubtractIntegers(..));
        let (operands, mut sources) = (step.operands(), [0; 2]);
        let mut last = Source::Register(0);
        for (at, &operand) in operands.iter().enumerate() {
            last = match self.places[operand] {
                Place { register: None, room: Some(room), .. } if is_arithmetic && at == 1 => {
                    Source::Room(room)
                }
                _ => {
                    sources[at] = self.fetch(operand)?;
                    Source::Register(sources[at])
                }
            };
        }
        operands.into_iter().for_each(|operand| self.note_use(operand));
        let result = match step {
            Step::Keep(room, _) => return self.store(room, sources[0]),
            _ => self.take_register(vector)?,
        };
        self.operate(step, result, sources, last)
    }

    fn operate(&mut self, step: Step, result: usize, sources: [usize; 2], last: Source) -> Encoded {
        let extension = self.extension;
        let ([to, a, b], [half_to, half_a, half_b]) = (
            [result, sources[0], sources[1]].map(|it| self.whole(it)),
            [result, sources[0], sources[1]].map(|it| extension.pick(XMM, YMM) + it as u32),
        );
        let pick = |avx2, avx512| extension.pick(avx2, avx512);
        self.emit(match step {
            Step::Slot(_) | Step::Keep(..) => return Ok(()),
            Step::Windows(_) => return self.next_windows(result),
            Step::Binary(op, lane, ..) => return self.binary(op, lane, [to, a], last),
            Step::SubtractIntegers(..) => {
                let code = pick(VEX_Vpsubd_ymm_ymm_ymmm256, EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32);
                self.with_source(code, [to, a], last, None)
            }
            Step::Permute(..) => {
                let code =
                    pick(VEX_Vpermilps_ymm_ymm_ymmm256, EVEX_Vpermilps_zmm_k1z_zmm_zmmm512b32);
                Instruction::with3(code, to, a, b)
            }
            Step::Shuffle(lanes, ..) => {
                let code = pick(
                    VEX_Vshufps_ymm_ymm_ymmm256_imm8,
                    EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8,
                );
                Instruction::with4(code, to, a, b, u32::from(lanes))
            }
            Step::Sqrt(lane, _) => {
                let singles = pick(VEX_Vsqrtps_ymm_ymmm256, EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er);
                let doubles = pick(VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er);
                Instruction::with2(if lane == Lane::Single { singles } else { doubles }, to, a)
            }
            Step::Upper(_) => {
                let code = pick(
                    VEX_Vextractf128_xmmm128_ymm_imm8,
                    EVEX_Vextractf64x4_ymmm256_k1z_zmm_imm8,
                );
                Instruction::with3(code, half_to, a, 1)
            }
            Step::Widen(Ty::Bool, _) => {
                let code = pick(VEX_Vpmovsxdq_ymm_xmmm128, EVEX_Vpmovsxdq_zmm_k1z_ymmm256);
                Instruction::with2(code, to, half_a)
            }
            Step::Widen(..) => {
                let code = pick(VEX_Vcvtps2pd_ymm_xmmm128, EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae);
                Instruction::with2(code, to, half_a)
            }
            // A true lane is a quiet NaN, which keeps its sign and its upper digits.
            Step::Narrow(_) => {
                let code = pick(VEX_Vcvtpd2ps_xmm_ymmm256, EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er);
                Instruction::with2(code, half_to, a)
            }
            Step::Join(..) => {
                let code = pick(
                    VEX_Vinsertf128_ymm_ymm_xmmm128_imm8,
                    EVEX_Vinsertf64x4_zmm_k1z_zmm_ymmm256_imm8,
                );
                Instruction::with4(code, to, a, half_b, 1)
            }
        })
    }

    fn next_windows(&mut self, register: usize) -> Encoded {
        let (to, count) = (self.whole(register), self.extension.pick(2, 4));
        let (first, further) = self.extension.pick(
            (VEX_Vbroadcastf128_ymm_m128, VEX_Vinsertf128_ymm_ymm_xmmm128_imm8),
            (EVEX_Vbroadcastf32x4_zmm_k1z_m128, EVEX_Vinsertf32x4_zmm_k1z_zmm_xmmm128_imm8),
        );
        let after = |elements| match elements {
            3 => MemoryOperand::with_base_index(WINDOW, THREE_STRIDES),
            _ => MemoryOperand::with_base_index_scale(WINDOW, STRIDE, elements),
        };
        self.emit(Instruction::with2(first, to, MemoryOperand::with_base(WINDOW)))?;
        for element in 1..count {
            self.emit(Instruction::with4(further, to, to, after(element), element))?;
        }
        self.emit(Instruction::with2(Lea_r64_m, WINDOW, after(count)))
    }

    fn binary(&mut self, op: Binary, lane: Lane, [to, a]: [Register; 2], b: Source) -> Encoded {
        let (codes, predicate) = instructions(op);
        let code = codes[usize::from(lane == Lane::Double)][self.extension.pick(0, 1)];
        if predicate.is_none() || self.extension == Extension::Avx2 {
            return self.emit(self.with_source(code, [to, a], b, predicate));
        }
        // AVX-512 compares into a register of bits.
        self.emit(self.with_source(code, [K1, a], b, predicate))?;
        let spread = if lane == Lane::Single { EVEX_Vpmovm2d_zmm_kr } else { EVEX_Vpmovm2q_zmm_kr };
        self.emit(Instruction::with2(spread, to, K1))
    }

    fn with_source(
        &self,
        code: Code,
        [to, a]: [Register; 2],
        b: Source,
        predicate: Option<u32>,
    ) -> Encoded<Instruction> {
        match (b, predicate) {
            (Source::Register(b), None) => Instruction::with3(code, to, a, self.whole(b)),
            (Source::Register(b), Some(it)) => Instruction::with4(code, to, a, self.whole(b), it),
            (Source::Room(b), None) => Instruction::with3(code, to, a, self.room(b)),
            (Source::Room(b), Some(it)) => Instruction::with4(code, to, a, self.room(b), it),
        }
    }

    /// The register that has the vector, once it has been loaded if need be.
    fn fetch(&mut self, vector: Vector) -> Encoded<usize> {
        if let Some(register) = self.places[vector].register {
            return Ok(register);
        }
        let register = self.take_register(vector)?;
        let room = self.room(self.places[vector].room.expect("a live vector is somewhere"));
        let code = self.extension.pick(VEX_Vmovups_ymm_ymmm256, EVEX_Vmovups_zmm_k1z_zmmm512);
        self.emit(Instruction::with2(code, self.whole(register), room))?;
        Ok(register)
    }

    fn note_use(&mut self, vector: Vector) {
        let place = &mut self.places[vector];
        place.uses.pop();
        if let Some(register) = place.register.take_if(|_| place.uses.is_empty()) {
            self.held[register] = None;
        }
    }

    /// A free register, or else the one whose vector is needed last.
    fn take_register(&mut self, vector: Vector) -> Encoded<usize> {
        let next_use = |held: Option<Vector>| held.and_then(|it| self.places[it].uses.last());
        let registers = (0..self.held.len()).rev();
        let register = registers.max_by_key(|&it| next_use(self.held[it]).unwrap_or(&usize::MAX));
        let register = register.expect("there are registers");
        if let Some(evicted) = self.held[register].replace(vector) {
            self.places[evicted].register = None;
            if self.places[evicted].room.is_none() {
                self.places[evicted].room = Some(self.rooms);
                self.store(self.rooms, register)?;
                self.rooms += 1;
            }
        }
        self.places[vector].register = Some(register);
        Ok(register)
    }

    fn store(&mut self, room: usize, register: usize) -> Encoded {
        let code = self.extension.pick(VEX_Vmovups_ymmm256_ymm, EVEX_Vmovups_zmmm512_k1z_zmm);
        self.emit(Instruction::with2(code, self.room(room), self.whole(register)))
    }

    fn whole(&self, register: usize) -> Register {
        self.extension.pick(YMM, ZMM) + register as u32
    }

    fn room(&self, room: usize) -> MemoryOperand {
        MemoryOperand::with_base_displ(FRAME, (room * self.extension.bytes()) as i64)
    }

    fn emit(&mut self, instruction: Encoded<Instruction>) -> Encoded {
        self.size += self.encoder.encode(&instruction?, self.size)? as u64;
        Ok(())
    }
}

const XMM: Register = Register::XMM0;
const YMM: Register = Register::YMM0;
const ZMM: Register = Register::ZMM0;

/// For singles and then doubles, in AVX2 and in AVX-512. A comparison also has its predicate.
#[rustfmt::skip]
fn instructions(op: Binary) -> ([[Code; 2]; 2], Option<u32>) {
    let compare = [
        [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae],
        [VEX_Vcmppd_ymm_ymm_ymmm256_imm8, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae],
    ];
    let codes = match op {
        Binary::Add => [[VEX_Vaddps_ymm_ymm_ymmm256, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er],
                        [VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er]],
        Binary::Subtract => [[VEX_Vsubps_ymm_ymm_ymmm256, EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er],
                             [VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er]],
        Binary::Multiply => [[VEX_Vmulps_ymm_ymm_ymmm256, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er],
                             [VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er]],
        Binary::Divide => [[VEX_Vdivps_ymm_ymm_ymmm256, EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er],
                           [VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er]],
        Binary::Min => [[VEX_Vminps_ymm_ymm_ymmm256, EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae],
                        [VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae]],
        Binary::Max => [[VEX_Vmaxps_ymm_ymm_ymmm256, EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae],
                        [VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae]],
        Binary::And => [[VEX_Vpand_ymm_ymm_ymmm256, EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32]; 2],
        Binary::Or => [[VEX_Vpor_ymm_ymm_ymmm256, EVEX_Vpord_zmm_k1z_zmm_zmmm512b32]; 2],
        Binary::Xor => [[VEX_Vpxor_ymm_ymm_ymmm256, EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32]; 2],
        // Each is ordered, and so false on NaN.
        Binary::Less => return (compare, Some(0x11)),
        Binary::LessEqual => return (compare, Some(0x12)),
        Binary::Equal => return (compare, Some(0x00)),
        Binary::NotEqual => return (compare, Some(0x0c)),
        _ => unreachable!("a vector plan has no operation on integers"),
    };
    (codes, None)
}
