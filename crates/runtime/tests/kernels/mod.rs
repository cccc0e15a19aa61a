//! Small kernels, written by hand both as SPMD-C and as CUDA C.

use std::panic::Location;

use obsidian_ir::spmd::{self, Access, BufferId, Shared, Stmt};
use obsidian_ir::{
    ArrayParam, BinOp, ExpId, Exps, Fault, FaultId, FaultKind, Record, Role, Signature, Ty, Var,
};
use obsidian_runtime::Source;

pub const THREADS: usize = 32;

/// A kernel over `u32` arrays of one length, whose scalars are that length and a `u32`.
pub struct Example {
    pub kernel: spmd::Kernel,
    pub cuda: String,
    /// The thread's place in the grid, and whether the arrays reach it.
    index: ExpId,
    in_range: ExpId,
    scalar: ExpId,
}

impl Example {
    pub fn source(&self) -> Source<'_> {
        Source { kernel: &self.kernel, cuda: &self.cuda, can_fail: self.kernel.can_fail(), fast_math: false }
    }

    /// `out[i] = a[i] + b[i] + k`.
    pub fn add() -> Self {
        let mut add = Self::new("add", &[Role::Input, Role::Input, Role::Output], "a1[i] + a0[i] + k");
        let (a, b) = (add.load(0), add.load(1));
        let sum = add.kernel.exps.binary(BinOp::Add, a, b);
        let sum = add.kernel.exps.binary(BinOp::Add, sum, add.scalar);
        add.store(2, sum)
    }

    /// `xs[i] += k`.
    pub fn bump() -> Self {
        let mut bump = Self::new("bump", &[Role::Mutable], "a0[i] + k");
        let x = bump.load(0);
        let sum = bump.kernel.exps.binary(BinOp::Add, x, bump.scalar);
        bump.store(0, sum)
    }

    /// Copies an array, and fails at the caller's line unless each element is an index below `k`.
    #[track_caller]
    pub fn copy_below() -> Self {
        let mut copy = Self::new("copy_below", &[Role::Input, Role::Output], "a0[i]");
        copy.cuda = copy.cuda.replace("unsigned k) {", "unsigned k, u64* failure) {").replace(
            "a1[i] =",
            "if (a0[i] >= k && atomicCAS(failure, 0, 1) == 0) { failure[1] = a0[i]; failure[2] = k; } a1[i] =",
        );
        let x = copy.load(0);
        let spmd::Kernel { exps, faults, body, .. } = &mut copy.kernel;
        faults.push(Fault { kind: FaultKind::OutOfRange, line: Location::caller() });
        let too_large = exps.binary(BinOp::Le, copy.scalar, x);
        let fail =
            Stmt::Fail { fault: FaultId(0), shown: [x, copy.scalar].map(|shown| exps.cast(Ty::U64, shown)) };
        body.push(Stmt::If {
            condition: exps.and(copy.in_range, too_large),
            then: vec![fail],
            otherwise: vec![],
        });
        copy.store(1, x)
    }

    /// Adds `k` in place, by way of the last words of `bytes` of shared memory.
    #[track_caller]
    pub fn bump_through_shared(bytes: usize) -> Self {
        let (len, last) = (bytes / 4, bytes / 4 - THREADS);
        let value = format!("(sbase[{last} + threadIdx.x] = a0[i], sbase[{last} + threadIdx.x] + k)");
        let mut bump = Self::new("bump_through_shared", &[Role::Mutable], &value);
        let x = bump.load(0);
        let kernel = &mut bump.kernel;
        let line = Location::caller();
        let shared = Shared {
            ty: Ty::U32,
            len,
            width: THREADS,
            groups: 1,
            offset: 0,
            stride: bytes,
            mutable: false,
            line,
        };
        kernel.buffers.push(spmd::Buffer::Shared(shared));
        kernel.shared_bytes = bytes;
        let (buffer, index) = (BufferId(1), kernel.thread.exp());
        let word = Access { buffer, ty: Ty::U32, index, offset: last as i64, guard: ExpId::TRUE };
        let copy = kernel.exps.var(Ty::U32);
        kernel.body.push(Stmt::Allocate(buffer));
        kernel.body.push(Stmt::Store { to: word, values: vec![x] });
        kernel.body.push(Stmt::Load { into: vec![copy], from: word });
        let sum = kernel.exps.binary(BinOp::Add, copy.exp(), bump.scalar);
        bump.store(0, sum)
    }

    /// Every thread writes its own number to the first element. For the simulator only.
    pub fn race() -> Self {
        let mut race = Self::new("race", &[Role::Mutable], "threadIdx.x");
        race.index = race.kernel.exps.usize(0);
        let thread = race.kernel.thread.exp();
        race.store(0, thread)
    }

    /// The CUDA C stores `value` in the last array. The SPMD-C starts with no statements.
    fn new(name: &str, roles: &[Role], value: &str) -> Self {
        let pointers: String = (0..roles.len()).map(|array| format!("unsigned* a{array}, ")).collect();
        let cuda = format!(
            "typedef unsigned long long u64;
             extern __shared__ volatile unsigned sbase[];
             extern \"C\" __global__ void {name}({pointers}u64 len, unsigned k) {{
                 u64 i = blockIdx.x * {THREADS}ull + threadIdx.x;
                 if (i < len) {{ a{}[i] = {value}; }}
             }}",
            roles.len() - 1
        );

        let mut exps = Exps::default();
        let [len, scalar, thread, block, blocks]: [Var; 5] =
            [Ty::U64, Ty::U32, Ty::U32, Ty::U32, Ty::U32].map(|ty| exps.var(ty));
        let first = exps.with_const(BinOp::Mul, block.exp(), THREADS as u64);
        let index = exps.binary(BinOp::Add, first, thread.exp());
        let index = exps.cast(Ty::U64, index);
        let in_range = exps.binary(BinOp::Lt, index, len.exp());
        let array = |&role| ArrayParam { role, element: Record::scalar(Ty::U32), len: len.exp() };
        let arrays = roles.iter().map(array).collect();
        let kernel = spmd::Kernel {
            name: name.into(),
            exps,
            signature: Signature { arrays, scalars: vec![len, scalar], requirements: vec![] },
            faults: vec![],
            threads: THREADS,
            team_width: THREADS,
            resident: None,
            thread,
            block,
            blocks,
            alignment: 16,
            buffers: (0..roles.len()).map(spmd::Buffer::Global).collect(),
            shared_bytes: 0,
            body: vec![],
        };
        Self { kernel, cuda, index, in_range, scalar: scalar.exp() }
    }

    fn element(&self, array: u32) -> Access {
        Access { buffer: BufferId(array), ty: Ty::U32, index: self.index, offset: 0, guard: self.in_range }
    }

    fn load(&mut self, array: u32) -> ExpId {
        let var = self.kernel.exps.var(Ty::U32);
        self.kernel.body.push(Stmt::Load { into: vec![var], from: self.element(array) });
        var.exp()
    }

    fn store(mut self, array: u32, value: ExpId) -> Self {
        self.kernel.body.push(Stmt::Store { to: self.element(array), values: vec![value] });
        self
    }
}
