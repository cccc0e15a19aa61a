//! Runs one thread until it has to stop.

use obsidian_ir::spmd::Buffer;
use obsidian_ir::{AtomicOp, Failure, Ty, eval};
use rand::Rng;

use crate::block::Block;
use crate::code::{Action, Line, Meeting, Op, Parameter, Transfer};
use crate::group::{Clock, ThreadId};
use crate::request::{Checked, Kind, Refusal, Request};
use crate::scratch::Scratch;
use crate::{Grid, Memory};

/// The rounds of its loops after which a thread lets the others run.
const ROUNDS_PER_TURN: u32 = 256;

/// Why a thread stopped. It goes on from the next operation, unless it has finished.
pub enum Stop {
    Yielded,
    /// It has looked for what another block publishes.
    Polled,
    Waiting(Meeting),
    Refused(Box<Refusal>),
    Finished,
}

impl Block<'_> {
    pub fn run_thread(&mut self, thread: usize, grid: &mut Grid<'_>) -> Stop {
        let program = self.program;
        let id = ThreadId { block: self.number, thread: thread as u32 };
        let registers = &mut self.registers[thread * program.registers..][..program.registers];
        let (mut pc, mut rounds) = (self.pcs[thread], 0);
        macro_rules! r {
            ($register:expr) => {
                registers[$register as usize]
            };
        }
        let stop = loop {
            let op = &program.ops[pc as usize];
            pc += 1;
            match *op {
                Op::Const(to, bits) => r!(to) = bits,
                Op::Parameter(to, parameter) => {
                    r!(to) = match parameter {
                        Parameter::Thread => id.thread.into(),
                        Parameter::Block => id.block.into(),
                        Parameter::Blocks => grid.blocks.into(),
                        Parameter::Scalar(at, ty) => grid.scalars[at as usize] & ty.mask(),
                    }
                }
                Op::Copy(to, a) => r!(to) = r!(a),
                Op::Unary(to, op, ty, a) => r!(to) = eval::unary(op, ty, r!(a)),
                Op::Binary(to, op, ty, a, b) => r!(to) = eval::binary(op, ty, r!(a), r!(b)),
                Op::BinaryConst(to, op, ty, a, bits) => r!(to) = eval::binary(op, ty, r!(a), bits),
                Op::Cast(to, from, ty, a) => r!(to) = eval::cast(from, ty, r!(a)),
                Op::Select(to, [a, b, c]) => r!(to) = eval::select(r!(a), r!(b), r!(c)),
                Op::MulAdd(to, ty, [a, b, c]) => r!(to) = eval::mul_add(ty, r!(a), r!(b), r!(c)),
                Op::Jump(target) => pc = target,
                Op::JumpUnless(condition, target) => {
                    if r!(condition) == 0 {
                        pc = target;
                    }
                }
                Op::Repeat(start) => {
                    (pc, rounds) = (start, rounds + 1);
                    if rounds == ROUNDS_PER_TURN {
                        break Stop::Yielded;
                    }
                }
                Op::Allocate(buffer) => self.scratch.allocate(buffer, id.thread),
                Op::Transfer(ref transfer) => {
                    let buffer = &program.buffers[transfer.buffer.0 as usize];
                    if let Err(refusal) =
                        transfer.run(id, registers, buffer, &mut self.scratch, grid, &self.clock)
                    {
                        transfer.read_zeros(registers);
                        break Stop::Refused(refusal);
                    }
                    match transfer.action {
                        Action::Atomic(AtomicOp::Load) => break Stop::Polled,
                        Action::Atomic(_) if grid.rng.random() => break Stop::Yielded,
                        _ => {}
                    }
                }
                Op::Meet(meeting) => break Stop::Waiting(meeting),
                Op::Fail(fault, [a, b]) => {
                    grid.outcome.failure.get_or_insert(Failure { fault, shown: [r!(a), r!(b)] });
                }
                Op::Print(ref line) => grid.outcome.printed.push(line.show(registers)),
                Op::Finish => break Stop::Finished,
            }
        };
        self.pcs[thread] = pc;
        stop
    }
}

impl Transfer {
    #[inline]
    fn run(
        &self,
        thread: ThreadId,
        registers: &mut [u64],
        buffer: &Buffer,
        scratch: &mut Scratch<'_>,
        grid: &mut Grid<'_>,
        clock: &Clock,
    ) -> Checked<()> {
        if self.guard.is_some_and(|guard| registers[guard as usize] == 0) {
            self.read_zeros(registers);
            return Ok(());
        }
        let (kind, count) = match self.action {
            Action::Load => (Kind::Read, self.results.len()),
            Action::Store => (Kind::Write, self.operands.len()),
            Action::Atomic(_) => (Kind::Atomic, 1),
        };
        let first = registers[self.index as usize].wrapping_add_signed(self.offset);
        let request = Request { thread, kind, ty: self.ty, first, count };
        let memory = match *buffer {
            Buffer::Global(array) => grid.globals.access(array, &request, clock)?,
            Buffer::Shared(ref shared) => {
                Memory::Write(scratch.shared(self.buffer, shared, &request, clock)?)
            }
            Buffer::Local { len, .. } => Memory::Write(scratch.local(self.buffer, len, &request)?),
        };

        let size = self.ty.size();
        for (at, &result) in self.results.iter().enumerate() {
            registers[result as usize] = read(&memory.bytes()[at * size..][..size]);
        }
        if let Memory::Write(bytes) = memory {
            let operands = self.operands.iter().map(|&operand| registers[operand as usize]);
            if let Action::Atomic(op) = self.action {
                let mut values = [0; 2];
                values.iter_mut().zip(operands).for_each(|(value, operand)| *value = operand);
                let flushes = op == AtomicOp::Add && self.ty == Ty::F32 && matches!(buffer, Buffer::Global(_));
                let flush = |bits| if flushes { flush_subnormal(bits) } else { bits };
                write(bytes, flush(eval::atomic(op, self.ty, flush(read(bytes)), &values.map(flush))));
            } else {
                operands.enumerate().for_each(|(at, bits)| write(&mut bytes[at * size..][..size], bits));
            }
        }
        Ok(())
    }

    fn read_zeros(&self, registers: &mut [u64]) {
        self.results.iter().for_each(|&result| registers[result as usize] = 0);
    }
}

/// The bits of a scalar. Memory is little-endian, as a GPU's is.
#[inline]
pub fn read(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

#[inline]
fn write(bytes: &mut [u8], bits: u64) {
    bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
}

impl Line {
    fn show(&self, registers: &[u64]) -> String {
        let mut values = self.values.iter().map(|&(ty, register)| eval::show(ty, registers[register as usize]));
        self.texts.iter().map(|text| text.clone() + &values.next().unwrap_or_default()).collect()
    }
}

/// What a GPU's atomic addition in global memory does to each `f32` that it reads or writes.
fn flush_subnormal(bits: u64) -> u64 {
    let value = f32::from_bits(bits as u32);
    if value.is_subnormal() { 0f32.copysign(value).to_bits().into() } else { bits }
}
