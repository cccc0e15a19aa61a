//! The right of a diagram: the bytes of `sbase` across, and the same stages down.

use super::canvas::Canvas;
use super::{FLOW, MAP, Sheet};
use crate::inspect::census::Moment;

/// A barrier is drawn this far below the bar that it follows.
const BELOW_BAR: f32 = 5.0;
/// The room that an array's number needs.
const LABEL_WIDTH: f32 = 24.0;

impl Sheet<'_> {
    /// Where a moment starts, and `later` rows on.
    fn at(&self, moment: Moment, later: f32) -> f32 {
        let row = self.inspection.steps.partition_point(|step| step.stage < moment.stage);
        self.y(row as f32 + if moment.is_writing { 0.5 } else { 0.0 } + later) + BELOW_BAR
    }

    pub(super) fn draw_memory(&self, canvas: &mut Canvas) {
        let census = &self.inspection.census;
        let (top, bottom) = (self.y(0.0), self.y(self.inspection.steps.len() as f32) + BELOW_BAR);
        let middle = MAP.start.midpoint(MAP.end);
        canvas.rectangle("panel", MAP, top..bottom, 0.0);
        match self.report.shared_bytes {
            0 => canvas.text("faint middle", middle, top + 16.0, "not used"),
            _ => self.tenants(canvas),
        }
        for &barrier in &census.barriers {
            let y = self.at(barrier, 0.0);
            let spans = [FLOW.start..FLOW.end + 6.0, MAP.start - 6.0..MAP.end + 6.0];
            canvas.lines("barrier", 1.0, spans.map(|span| [(span.start, y), (span.end, y)]));
        }
    }

    /// Where a block has several teams, this draws the first one's arrays.
    fn tenants(&self, canvas: &mut Canvas) {
        let tenants = &self.inspection.census.tenants;
        let has_copies = tenants.values().flatten().any(|tenant| tenant.shared.stride > 0);
        let ends = tenants.values().flatten().map(|tenant| tenant.shared.offset + tenant.bytes());
        let (bytes, whose) = if has_copies {
            (ends.fold(1, usize::max), " (first team)")
        } else {
            (self.report.shared_bytes, "")
        };
        canvas.text("faint", MAP.start, self.y(0.0) - 10.0, "0");
        canvas.text("faint end", MAP.end, self.y(0.0) - 10.0, &format!("{bytes} bytes{whose}"));
        let x = |byte: usize| MAP.start + (MAP.end - MAP.start) * byte as f32 / bytes as f32;
        for (array, tenant) in tenants.iter().flat_map(|(array, own)| own.iter().map(move |one| (array, one))) {
            let left = x(tenant.shared.offset);
            let right = x(tenant.shared.offset + tenant.bytes()).max(left + 1.0);
            let (top, bottom) =
                (self.at(*tenant.life.start(), 0.0) + 1.5, self.at(*tenant.life.end(), 0.5) - 1.5);
            canvas.rectangle("tenant shared", left..right, top..bottom, 2.0);
            let (class, x) = match right - left {
                LABEL_WIDTH.. => ("middle", left.midpoint(right)),
                _ if right + LABEL_WIDTH < MAP.end => ("plain", right + 3.0),
                _ => ("end", left - 3.0),
            };
            // Above the barrier that follows the stores.
            canvas.text(class, x, top + self.row_height / 4.0 - 1.0, &format!("#{}", self.numbers[array]));
        }
    }
}
