//! The left of a diagram: a bar for each array, and wires from the elements that it is made of.

use std::ops::Range;

use itertools::Itertools;
use obsidian_ir::tree::{ArrayId, Level};
use rustc_hash::FxHashMap;
use svg::node::element::path::Data;

use super::canvas::{Canvas, round};
use super::{FLOW, MARGIN, NOTES, Sheet, class, shortened};
use crate::inspect::steps::{Flow, Position, Route, Step, Wire, level};
use crate::inspect::{Placement, Reason, counted};

/// The widest that one element is drawn.
const CELL: f32 = 16.0;
/// Half the thickness of a bar.
const BAR: f32 = 2.5;
/// From one line of text to the next.
const LINE: f32 = 13.0;
/// A read with more wires than the first is shown by about the second.
const ALL_WIRES: usize = 128;
const SAMPLE: usize = 40;

/// The stretch of the page that an array of `len` takes.
fn extent(len: usize) -> Range<f32> {
    let (middle, width) = (FLOW.start.midpoint(FLOW.end), (FLOW.end - FLOW.start).min(CELL * len as f32));
    middle - width / 2.0..middle + width / 2.0
}

fn x(Position { index, len }: Position) -> f32 {
    let Range { start, end } = extent(len);
    start + (end - start) * (index as f32 + 0.5) / len as f32
}

/// The stride is odd, so that a sample meets every pattern of an index's low bits.
fn sample(wires: &[Wire]) -> impl Iterator<Item = &Wire> + Clone {
    wires.iter().step_by(if wires.len() <= ALL_WIRES { 1 } else { (wires.len() / SAMPLE) | 1 })
}

impl Sheet<'_> {
    pub(super) fn draw_flow(&self, canvas: &mut Canvas) {
        let inspection = self.inspection;
        // The bar on which each array was last written. The inputs have the first.
        let mut bars: FxHashMap<ArrayId, usize> = FxHashMap::default();
        for (row, step) in inspection.steps.iter().enumerate() {
            let mut reads: Vec<_> = step.reads.iter().collect();
            // The dearest routes go on top.
            reads.sort_by_key(|((_, route), _)| *route);
            let mut has_band = false;
            for (&(array, route), flow) in reads {
                match bars.get(&array).copied().unwrap_or(0) {
                    bar if bar != row => self.arc(canvas, route, bar, row + 1),
                    _ if !flow.wires.is_empty() => self.wires(canvas, row, route, flow),
                    _ if std::mem::replace(&mut has_band, true) => {}
                    _ => self.band(canvas, row, route, flow.reason),
                }
            }
            bars.extend(step.writes.iter().map(|&array| (array, row + 1)));
        }
        let flows = inspection.steps.iter().flat_map(|step| &step.reads);
        let inputs: Vec<_> = flows.filter(|((_, route), _)| *route == Route::Global).collect();
        if !inputs.is_empty() {
            let wire = inputs.iter().flat_map(|(_, flow)| flow.wires.iter().flatten()).next();
            self.bar(canvas, 0, Route::Global, wire.map_or(usize::MAX, |(from, _)| from.len));
            canvas.text("strong", MARGIN, self.y(0.0), "input");
        }
        for (row, step) in inspection.steps.iter().enumerate() {
            self.result(canvas, row + 1, step);
            self.notes(canvas, row, step);
        }
    }

    /// The space between a row's bars.
    fn between(&self, row: usize) -> (f32, f32) {
        (self.y(row as f32) + BAR, self.y(row as f32 + 1.0) - BAR)
    }

    /// Stands in for the wires of a read that has no table.
    fn band(&self, canvas: &mut Canvas, row: usize, route: Route, reason: Reason) {
        let (top, bottom) = self.between(row);
        canvas.rectangle(&format!("band {}", class(route)), FLOW, top..bottom, 0.0);
        let words = match reason {
            Reason::Mutable => "loads or atomics on a mutable array",
            Reason::ReadByLongStage => "a loop over too many elements to draw",
            Reason::ReadAtAnotherLevel => "warps read the block's array",
            _ => "indices that depend on data or on a loop",
        };
        canvas.text("middle", FLOW.start.midpoint(FLOW.end), top.midpoint(bottom) + BAR, words);
    }

    fn wires(&self, canvas: &mut Canvas, row: usize, route: Route, flow: &Flow) {
        let (top, bottom) = self.between(row);
        let wires = flow.wires.iter().flat_map(|wires| sample(wires));
        let thickness = if wires.clone().count() > ALL_WIRES / 2 { 0.8 } else { 1.2 };
        let lines = wires.map(|&(from, to)| [(x(from), top), (x(to), bottom)]);
        canvas.lines(&format!("wire {}", class(route)), thickness, lines);
    }

    /// An arrow beside the bars, for a read from further up than the bar above.
    fn arc(&self, canvas: &mut Canvas, route: Route, from: usize, to: usize) {
        // Each route has a track of its own, so that none hides another.
        let track = route as usize as f32 * 2.0;
        let (edge, top, bottom) = (FLOW.start - 4.0, round(self.y(from as f32)), round(self.y(to as f32)));
        let reach = round(edge - 10.0 - track - 34.0 * (to - from) as f32 / self.inspection.steps.len() as f32);
        let curve = Data::new().move_to((edge, top)).cubic_curve_to((reach, top, reach, bottom, edge, bottom));
        let arrow = curve.move_by((-5, -4)).line_by((5, 4)).line_by((-6, 2));
        canvas.path(&format!("wire {}", class(route)), 1.4, arrow);
    }

    fn bar(&self, canvas: &mut Canvas, bar: usize, route: Route, len: usize) {
        let y = self.y(bar as f32);
        canvas.rectangle(&format!("solid {}", class(route)), extent(len), y - BAR..y + BAR, BAR);
    }

    /// The bar and the label of what a step makes.
    fn result(&self, canvas: &mut Canvas, bar: usize, step: &Step) {
        let (inspection, y) = (self.inspection, self.y(bar as f32));
        let stage = &inspection.plan.survey.stages[step.stage];
        let Some(&number) = step.writes.iter().find_map(|array| self.numbers.get(array)) else {
            let is_output = step.writes.iter().any(|&array| level(inspection.program, array) == Level::Grid);
            let wire = step.reads.values().flat_map(|flow| flow.wires.iter().flatten()).next();
            let route = if is_output { Route::Global } else { Route::Register };
            self.bar(canvas, bar, route, wire.map_or(stage.count, |(_, to)| to.len));
            let label = match stage.item {
                _ if is_output => "output",
                Some(_) => "checks or printing",
                None => "a value for the team",
            };
            return canvas.text("strong", MARGIN, y, label);
        };
        let compute = &self.report.computes[number - 1];
        let route = if compute.placement == Placement::Shared { Route::Shared } else { Route::Register };
        self.bar(canvas, bar, route, compute.len);
        if compute.placement == Placement::Copied {
            canvas.rectangle("solid shared", extent(compute.len), y..y + BAR, 0.0);
        }
        let file = compute.line.file().rsplit(['/', '\\']).next().unwrap_or_default();
        let line = format!("{}:{}", shortened(file, 14), compute.line.line());
        canvas.text("strong", MARGIN, y, &format!("#{number}"));
        canvas.text(
            "plain",
            MARGIN + 34.0,
            y,
            &shortened(&format!("{} × {}", compute.len, compute.element), 13),
        );
        canvas.text(
            "faint",
            MARGIN + 116.0,
            y,
            if compute.is_input_tile { "tile of the input" } else { &line },
        );
    }

    /// The statements of one step.
    fn notes(&self, canvas: &mut Canvas, row: usize, step: &Step) {
        let counts = &self.inspection.census.stages[&step.stage];
        let statements = [
            (counts.shuffles, "shuffle"),
            (counts.loads, "load"),
            (counts.stores, "store"),
            (counts.atomics, "atomic"),
        ];
        let statements = statements.into_iter().filter(|&(count, _)| count > 0);
        let work = statements.map(|(count, noun)| counted(count, noun)).join(", ");
        let is_conflict = counts.banks.conflicts > 0;
        let conflict = is_conflict.then(|| format!("{}-way bank conflict", counts.banks.worst));
        let remarks = conflict.into_iter().chain(counts.is_in_loop.then(|| "in a loop".into())).join(", ");
        let mut lines = vec![("plain", work), (if is_conflict { "warning" } else { "faint" }, remarks)];
        lines.retain(|(_, line)| !line.is_empty());
        let top = self.y(row as f32 + 0.5) + BAR - (lines.len() as f32 - 1.0) * LINE / 2.0;
        for (number, (class, line)) in lines.iter().enumerate() {
            canvas.text(class, NOTES, top + number as f32 * LINE, line);
        }
    }
}
