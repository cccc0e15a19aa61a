//! Proves that each push array which a user wrote by hand writes every index exactly once, by
//! evaluating the index of each write at each step. Then removes the covers and claims.

use obsidian_ir::tree::{CoverId, Program, Stmt};
use obsidian_ir::{Error, ExpId, Exps, Result, SourceLine};

use super::{Path, step};
use crate::analysis::{Domain, Statics};

pub(super) fn run(program: &mut Program, statics: &mut Statics) -> Result<()> {
    Path::start().walk(&mut program.exps, &program.body, &mut |exps, stmt, path| match stmt {
        Stmt::Cover { id, len, line, body } => {
            let claims = claims(exps, statics, *id, body)?;
            // An index may also depend on the loops around the array. Each of their trips is proved apart.
            let roots = claims.iter().flat_map(|claim| [claim.index, claim.path.guard]);
            prove(exps, &claims, *len, &statics.used(exps, &path.counters, roots), line)
        }
        _ => Ok(()),
    })?;
    program.body = without_covers(std::mem::take(&mut program.body));
    Ok(())
}

struct Claim {
    index: ExpId,
    path: Path,
    line: SourceLine,
}

fn claims(exps: &mut Exps, statics: &mut Statics, id: CoverId, body: &[Stmt]) -> Result<Vec<Claim>> {
    let mut claims = Vec::new();
    Path::start().walk(exps, body, &mut |exps, stmt, path| {
        if let Stmt::Claim { cover, index, line } = *stmt
            && cover == id
        {
            if !statics.is_static(exps, index) {
                return Err(Error::build(line, "the index of this write is not known when the kernel is built").help(
                    "read at such indices instead, or `swap` into a `shared` array that says what fills the gaps",
                ));
            }
            if path.repeats || !statics.is_static(exps, path.guard) {
                return Err(Error::build(line, "how often this write happens is not known when the kernel is built")
                    .help("write outside the `when` or the loop, and choose the value with `select`"));
            }
            claims.push(Claim { index, path: path.clone(), line });
        }
        Ok(())
    })?;
    Ok(claims)
}

fn prove(exps: &Exps, claims: &[Claim], len: usize, trips: &Domain, line: SourceLine) -> Result<()> {
    const ONCE: &str = "a push array writes each of its indices exactly once";
    let too_large = || {
        Error::build(line, format!("this push array takes more than {} steps to prove", Domain::MAX_POINTS))
            .help("write it for one chunk, and run that with `per_block` or `sequentially`")
    };
    let elements = Some(trips.points().saturating_mul(len)).filter(|&elements| elements <= Domain::MAX_POINTS);
    let mut writers: Vec<Option<(u32, u32)>> = vec![None; elements.ok_or_else(too_large)?];
    for (number, claim) in claims.iter().enumerate() {
        let steps = &claim.path.counters;
        let points = steps.points();
        let verdict = trips.then(steps).scan(exps, [claim.path.guard, claim.index], |point, [runs, index]| {
            let (trip, point) = (point / points, point % points);
            if runs == 0 {
                return Ok(());
            }
            if index >= len as u64 {
                let message =
                    format!("{} writes index {} of an array of {len}", step(steps, point), index as i64);
                return Err(Error::build(claim.line, message).help(ONCE));
            }
            let earlier = writers[trip * len + index as usize].replace((number as u32, point as u32));
            earlier.map_or(Ok(()), |(other, other_point)| {
                let other = &claims[other as usize];
                let (first, second) = (step(&other.path.counters, other_point as usize), step(steps, point));
                let place =
                    if other.line == claim.line { String::new() } else { format!(" at {}", other.line) };
                let message = format!("element {index} is written twice: by {first}{place}, and by {second}");
                Err(Error::build(claim.line, message).help(ONCE))
            })
        });
        verdict.ok_or_else(too_large)??;
    }
    writers.iter().position(Option::is_none).map_or(Ok(()), |gap| {
        Err(Error::build(line, format!("element {} of {len} is never written", gap % len)).help(ONCE))
    })
}

fn without_covers(stmts: Vec<Stmt>) -> Vec<Stmt> {
    let mut kept = Vec::new();
    for mut stmt in stmts {
        stmt.bodies_mut().into_iter().for_each(|body| *body = without_covers(std::mem::take(body)));
        match stmt {
            Stmt::Cover { body, .. } => kept.extend(body),
            Stmt::Claim { .. } => {}
            _ => kept.push(stmt),
        }
    }
    kept
}
