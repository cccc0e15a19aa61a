//! What a kernel may need besides CUDA's own functions. NVRTC has no headers.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Helper {
    Types,
    Follow,
    Pack,
    Opaque,
    Divide,
    F16,
    Bf16,
    AddF16,
    AddBf16,
    Fail,
}

impl Helper {
    /// Guarded, so that the sources of several kernels can be joined.
    pub(super) fn definition(self) -> String {
        let guard = format!("OBSIDIAN_{self:?}").to_uppercase();
        format!("#ifndef {guard}\n#define {guard}\n{}\n#endif\n", self.source())
    }

    fn source(self) -> &'static str {
        match self {
            Helper::Types => {
                "typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;"
            }
            Helper::Follow => {
                r#"// A launch may start while the one before it runs. This waits for that one's end, and lets the next start.
__device__ inline void follow_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}"#
            }
            Helper::Pack => "template <class T, int N> struct alignas(sizeof(T) * N) Pack { T at[N]; };",
            Helper::Divide => {
                "// By zero these give zero, and the least integer divided by -1 wraps.
template <class T> __device__ inline T quotient(T a, T b) { return b == 0 ? 0 : T(-1) < T(1) && b == T(-1) ? T(opaque(0 - (u64)a)) : a / b; }
template <class T> __device__ inline T modulus(T a, T b) { return b == 0 || (T(-1) < T(1) && b == T(-1)) ? 0 : a % b; }"
            }
            Helper::Opaque => {
                r#"// Hides a value from the optimiser, which would form negations that do not wrap.
__device__ inline u32 opaque(u32 a) { asm("" : "+r"(a)); return a; }
__device__ inline u64 opaque(u64 a) { asm("" : "+l"(a)); return a; }"#
            }
            // Where a half is known to be 0 or 1, ptxas 13.0 confuses the bits 1 with the number 1.0, both ways.
            // So `from_f16` reads the upper half of a word, and `to_f16` fills both halves.
            Helper::F16 => {
                r#"__device__ inline float from_f16(u16 a) { float r; asm("{ .reg .b16 l, h; mov.b32 {l, h}, %1; cvt.f32.f16 %0, h; }" : "=f"(r) : "r"((u32)a << 16)); return r; }
__device__ inline u16 to_f16(float a) { u32 r; asm("{ .reg .b16 h; cvt.rn.f16.f32 h, %1; mov.b32 %0, {h, h}; }" : "=r"(r) : "f"(a)); return r; }"#
            }
            Helper::Bf16 => {
                r#"__device__ inline float from_bf16(u16 a) { return __uint_as_float((u32)a << 16); }
__device__ inline u16 to_bf16(float a) {
#if __CUDA_ARCH__ >= 800
    u32 r; asm("cvt.rn.bf16x2.f32 %0, %1, %1;" : "=r"(r) : "f"(a)); return r;
#else
    const u32 bits = __float_as_uint(a); return a != a ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}"#
            }
            Helper::AddF16 => {
                r#"__device__ inline u16 atomic_add_f16(u16* at, u16 a) { u16 r; asm volatile("atom.add.noftz.f16 %0, [%1], %2;" : "=h"(r) : "l"(at), "h"(a) : "memory"); return r; }"#
            }
            Helper::AddBf16 => {
                r#"__device__ inline u16 atomic_add_bf16(u16* at, u16 a) {
#if __CUDA_ARCH__ >= 900
    u16 r; asm volatile("atom.add.noftz.bf16 %0, [%1], %2;" : "=h"(r) : "l"(at), "h"(a) : "memory"); return r;
#else
    for (u16 old = 0, seen; ; old = seen) if ((seen = atomicCAS(at, old, to_bf16(from_bf16(old) + from_bf16(a)))) == old) return old;
#endif
}"#
            }
            Helper::Fail => {
                "// The first thread to fail fills the record.
__device__ inline void fail(u64* record, u64 fault, u64 a, u64 b) {
    if (*(volatile u64*)record == 0 && atomicCAS(record, 0, fault + 1) == 0) { record[1] = a; record[2] = b; }
}"
            }
        }
    }
}
