//! What a level cannot do does not compile, and the message says why.
//!
//! Each file has a mistake under `cfg(trybuild)`, and after it a twin that is right. Here the files
//! are modules, so the twins are compiled and built. `TRYBUILD=overwrite` accepts new messages.

macro_rules! cases {
    ($($name:ident,)*) => {
        $(mod $name;)*

        #[test]
        fn the_twins_build() -> obsidian_gpu::Result<()> {
            $($name::main()?;)*
            Ok(())
        }

        #[test]
        fn the_mistakes_do_not_compile() {
            let cases = trybuild::TestCases::new();
            $(cases.compile_fail(concat!("tests/ui/", stringify!($name), ".rs"));)*
        }
    };
}

cases! {
    barrier_in_a_stage,
    block_stores,
    branch_assigns,
    grid_computes,
    push_of_another_level,
    push_used_twice,
    thread_sets_variable,
    warp_distributes,
}
