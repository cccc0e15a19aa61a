//! Shorthand to build and run kernels, most of them on `u32`.

use std::panic::Location;

use obsidian_ir::spmd::{Access, Buffer, BufferId, Kernel, Lane, Shared, Stmt};
use obsidian_ir::{ArrayParam, AtomicOp, BinOp, ExpId, Exps, Record, Role, Signature, Ty, Var};
use obsidian_sim::{Memory, Module, Outcome, Report, ReportKind};

const SEEDS: u64 = 12;

pub struct Builder {
    pub kernel: Kernel,
    pub blocks: u32,
    pub thread: ExpId,
    pub block: ExpId,
    pub scalars: Vec<u64>,
    arrays: Vec<Vec<u32>>,
}

impl Builder {
    pub fn new(blocks: u32, threads: usize) -> Self {
        let mut exps = Exps::default();
        let [thread, block, grid] = [(); 3].map(|()| exps.var(Ty::U32));
        let kernel = Kernel {
            name: "test".into(),
            exps,
            signature: Signature::default(),
            faults: Vec::new(),
            threads,
            team_width: threads,
            resident: None,
            thread,
            block,
            blocks: grid,
            alignment: 16,
            buffers: Vec::new(),
            shared_bytes: 8192,
            body: Vec::new(),
        };
        Self {
            kernel,
            blocks,
            thread: thread.exp(),
            block: block.exp(),
            scalars: Vec::new(),
            arrays: Vec::new(),
        }
    }

    pub fn buffer(&mut self, buffer: Buffer) -> BufferId {
        self.kernel.buffers.push(buffer);
        BufferId(self.kernel.buffers.len() as u32 - 1)
    }

    pub fn array(&mut self, role: Role, words: impl IntoIterator<Item = u32>) -> BufferId {
        self.arrays.push(words.into_iter().collect());
        let len = self.kernel.exps.usize(self.arrays[self.arrays.len() - 1].len());
        self.kernel.signature.arrays.push(ArrayParam { role, element: Record::scalar(Ty::U32), len });
        self.buffer(Buffer::Global(self.arrays.len() - 1))
    }

    pub fn output(&mut self, len: usize) -> BufferId {
        self.array(Role::Output, vec![u32::MAX; len])
    }

    /// Allocates an array for each group of `width`, one after another from byte `offset`.
    #[track_caller]
    pub fn shared(&mut self, ty: Ty, len: usize, width: usize, offset: usize) -> BufferId {
        let (stride, line) = (len * ty.size(), Location::caller());
        let id = self.buffer(Buffer::Shared(Shared {
            ty,
            len,
            width,
            groups: self.kernel.threads / width,
            offset,
            stride,
            mutable: true,
            line,
        }));
        self.push(Stmt::Allocate(id));
        id
    }

    pub fn push(&mut self, stmt: Stmt) {
        self.kernel.body.push(stmt);
    }

    pub fn var(&mut self) -> Var {
        self.kernel.exps.var(Ty::U32)
    }

    pub fn number(&mut self, value: u32) -> ExpId {
        self.kernel.exps.constant(Ty::U32, value.into())
    }

    pub fn with(&mut self, op: BinOp, a: ExpId, constant: u32) -> ExpId {
        self.kernel.exps.with_const(op, a, constant.into())
    }

    pub fn add(&mut self, a: ExpId, b: ExpId) -> ExpId {
        self.kernel.exps.binary(BinOp::Add, a, b)
    }

    pub fn bind(&mut self, value: ExpId) -> ExpId {
        let var = self.var();
        self.push(Stmt::Let(var, value));
        var.exp()
    }

    /// The thread's number in the grid.
    pub fn place(&mut self) -> ExpId {
        let first = self.with(BinOp::Mul, self.block, self.kernel.threads as u32);
        self.add(first, self.thread)
    }

    pub fn load(&mut self, from: Access) -> ExpId {
        let var = self.kernel.exps.var(from.ty);
        self.push(Stmt::Load { into: vec![var], from });
        var.exp()
    }

    pub fn store(&mut self, to: Access, value: ExpId) {
        self.push(Stmt::Store { to, values: vec![value] });
    }

    pub fn atomic(&mut self, op: AtomicOp, at: Access, operands: &[ExpId]) -> ExpId {
        let old = self.var();
        self.push(Stmt::Atomic { old, op, at, operands: operands.to_vec() });
        old.exp()
    }

    pub fn shuffle(&mut self, value: ExpId, lane: Lane, width: usize) -> ExpId {
        let into = self.var();
        self.push(Stmt::Shuffle { into, value, lane, width });
        into.exp()
    }

    pub fn barrier(&mut self, width: usize) {
        self.push(Stmt::Barrier { width });
    }

    pub fn list(&mut self, body: impl FnOnce(&mut Self)) -> Vec<Stmt> {
        let start = self.kernel.body.len();
        body(self);
        self.kernel.body.split_off(start)
    }

    pub fn when(&mut self, condition: ExpId, then: impl FnOnce(&mut Self)) {
        let then = self.list(then);
        self.push(Stmt::If { condition, then, otherwise: Vec::new() });
    }

    pub fn repeat(&mut self, count: u32, body: impl FnOnce(&mut Self, ExpId)) {
        let counter = self.var();
        let [start, end, step] = [0, count, 1].map(|bound| self.number(bound));
        let body = self.list(|b| body(b, counter.exp()));
        self.push(Stmt::For { counter, start, end, step, body });
    }

    /// The outcome, and the last array.
    pub fn launch(&self, seed: u64) -> Result<(Outcome, Vec<u32>), Report> {
        let mut bytes: Vec<Vec<u8>> = self
            .arrays
            .iter()
            .map(|words| words.iter().flat_map(|word| word.to_le_bytes()).collect())
            .collect();
        let mut arrays: Vec<_> = (bytes.iter_mut().zip(&self.kernel.signature.arrays))
            .map(
                |(bytes, param)| {
                    if param.role == Role::Input { Memory::Read(bytes) } else { Memory::Write(bytes) }
                },
            )
            .collect();
        let outcome = Module::new(&self.kernel).launch(self.blocks, &mut arrays, &self.scalars, seed)?;
        let last = bytes.pop().unwrap_or_default();
        Ok((outcome, last.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()))
    }

    /// Every schedule leaves this in the last array.
    #[track_caller]
    pub fn gives(&self, expected: impl IntoIterator<Item = u32>) {
        let expected = (Outcome::default(), expected.into_iter().collect());
        for seed in 0..SEEDS {
            assert_eq!(self.launch(seed).unwrap(), expected, "seed {seed}");
        }
    }

    /// Every schedule gives a report of this kind, with all these phrases.
    #[track_caller]
    pub fn reports(&self, kind: ReportKind, phrases: &[&str]) {
        for seed in 0..SEEDS {
            let report = self.launch(seed).unwrap_err();
            assert_eq!(report.kind, kind, "seed {seed}: {report}");
            assert!(phrases.iter().all(|phrase| report.message.contains(phrase)), "seed {seed}: {report}");
        }
    }
}

pub fn at(buffer: BufferId, index: ExpId) -> Access {
    Access { buffer, ty: Ty::U32, index, offset: 0, guard: ExpId::TRUE }
}
