//! Draws a kernel as SVG. Time runs down the page, one row for each stage.

mod canvas;
mod flow;
mod memory;

use std::ops::Range;

use obsidian_ir::tree::ArrayId;
use rustc_hash::FxHashMap;

use super::steps::Route;
use super::{BankConflicts, Inspection, Report, counted};
use canvas::Canvas;

/// The columns of the page, in pixels. It is about as wide as a README is shown.
const MARGIN: f32 = 18.0;
const FLOW: Range<f32> = 268.0..608.0;
const NOTES: f32 = 622.0;
const MAP: Range<f32> = 818.0..962.0;
const WIDTH: f32 = MAP.end + MARGIN;
/// Where the first bar is, and the room below the last.
const TOP: f32 = 146.0;
const BOTTOM: f32 = 62.0;
/// Rows share this height, as far as their own limits allow.
const BEST_HEIGHT: f32 = 480.0;
const ROW_HEIGHTS: (f32, f32) = (32.0, 64.0);

struct Sheet<'a> {
    inspection: &'a Inspection<'a>,
    report: Report,
    /// The number of each array in the report.
    numbers: FxHashMap<ArrayId, usize>,
    row_height: f32,
}

pub(super) fn draw(inspection: &Inspection) -> String {
    let rows = inspection.steps.len() as f32;
    let sheet = Sheet {
        inspection,
        report: inspection.report(),
        numbers: inspection.numbers(),
        row_height: (BEST_HEIGHT / rows).clamp(ROW_HEIGHTS.0, ROW_HEIGHTS.1).round(),
    };
    let mut canvas = Canvas::new(&sheet.report.name, WIDTH, sheet.y(rows) + BOTTOM);
    sheet.draw_heading(&mut canvas);
    sheet.draw_flow(&mut canvas);
    sheet.draw_memory(&mut canvas);
    let help = [
        "Each bar is an array, coloured by where it is held. \
         A line joins an element to one that is made from it; long arrays show a sample.",
        "An arrow is a read from further up. \
         Loads and stores are of shared memory. \
         A box on the right is the bytes that an array has, and for how long.",
    ];
    for (y, line) in [28.0, 44.0].into_iter().zip(help) {
        canvas.text("faint", MARGIN, sheet.y(rows) + y, line);
    }
    canvas.finish()
}

fn class(route: Route) -> &'static str {
    match route {
        Route::Register => "register",
        Route::Shuffle => "shuffle",
        Route::Shared => "shared",
        Route::Global => "global",
    }
}

/// At most `most` characters.
fn shortened(text: &str, most: usize) -> String {
    if text.chars().count() <= most {
        text.into()
    } else {
        text.chars().take(most - 1).chain(['…']).collect()
    }
}

impl Sheet<'_> {
    /// How far down the page a bar is. Row `n` lies between bars `n` and `n + 1`.
    fn y(&self, bar: f32) -> f32 {
        TOP + bar * self.row_height
    }

    fn draw_heading(&self, canvas: &mut Canvas) {
        let report = &self.report;
        canvas.text("title", MARGIN, 26.0, &shortened(&report.name, 56));
        let facts = [
            format!("A team of {}", report.team()),
            format!("{} of shared memory", counted(report.shared_bytes, "byte")),
            counted(report.barriers, "barrier"),
            counted(report.shuffles, "shuffle"),
            match report.bank_conflicts {
                BankConflicts { conflicts: 0, unknown: 0, .. } => "no bank conflicts".into(),
                BankConflicts { conflicts: 0, .. } => "bank conflicts depend on data".into(),
                BankConflicts { worst, .. } => format!("bank conflicts, {worst}-way at worst"),
            },
        ];
        canvas.text("faint", MARGIN, 49.0, &facts.join(" · "));
        let routes = [
            (Route::Register, 0.0, "register: stays in its thread"),
            (Route::Shuffle, 205.0, "shuffle: moves within a warp"),
            (Route::Shared, 420.0, "through shared memory"),
            (Route::Global, 610.0, "global memory"),
        ];
        let keys = routes.map(|(route, x, words)| (format!("wire {}", class(route)), 4.0, x, words));
        for (class, thickness, x, words) in keys.into_iter().chain([("barrier".into(), 1.0, 750.0, "barrier")])
        {
            canvas.lines(&class, thickness, [[(MARGIN + x + 2.0, 76.0), (MARGIN + x + 22.0, 76.0)]]);
            canvas.text("plain", MARGIN + x + 30.0, 76.0, words);
        }
        let titles = [
            (MARGIN, "Array and source line"),
            (FLOW.start, "Data flow: elements across, time down"),
            (NOTES, "In each thread's code"),
            (MAP.start, "Shared memory (sbase)"),
        ];
        titles.into_iter().for_each(|(x, title)| canvas.text("strong", x, TOP - 30.0, title));
    }
}
