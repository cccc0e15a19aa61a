//! A run's ratios as a picture: a line for each job, and on it a dot for each size.

use itertools::Itertools;
use svg::node::element::{Circle, Line, Rectangle, Style, Text, Title};
use svg::{Document, Node};

use crate::cells::Suite;
use crate::record::Record;

const SUITES: [(Suite, &str); 3] =
    [(Suite::Blocks, "Block programs"), (Suite::Arrays, "Whole arrays"), (Suite::Rows, "Rows and segments")];

const WIDTH: f64 = 800.0;
/// Where the scale starts and ends. The names are to its left, and the ranges to its right.
const SCALE: [f64; 2] = [160.0, 670.0];
const TOP: f64 = 88.0;
const LINE: f64 = 20.0;

/// The picture has a background of its own, so it reads the same whatever it is shown on.
const STYLE: &str = "text{font:12px sans-serif;fill:#1f2328}.head{font-weight:bold}.note{fill:#59636e}\
    .middle{text-anchor:middle}.end{text-anchor:end}.page{fill:#fff;stroke:#d1d9e0}.grid{stroke:#e4e8ec}\
    .one{stroke:#1f2328}.span{stroke:#9aa4af}circle{stroke:#fff;stroke-width:.7}.win{fill:#0969da}.loss{fill:#d1480f}";

fn ratio(record: &Record) -> f64 {
    record.times.direct.ratio()
}

fn range<'a>(records: impl IntoIterator<Item = &'a Record>) -> (f64, f64) {
    records.into_iter().map(ratio).minmax().into_option().unwrap_or((1.0, 1.0))
}

fn text(class: &str, x: f64, y: f64, text: &str) -> Text {
    Text::new(text).set("class", class).set("x", x).set("y", y + 4.0)
}

fn line(class: &str, [x1, x2]: [f64; 2], [y1, y2]: [f64; 2]) -> Line {
    Line::new().set("class", class).set("x1", x1).set("x2", x2).set("y1", y1).set("y2", y2)
}

/// The text of `docs/benchmarks.svg`.
pub fn svg(records: &[Record]) -> String {
    let cells_of = |suite| records.iter().filter(move |record| record.suite == suite);
    let shown = || SUITES.iter().flat_map(|&(suite, _)| cells_of(suite));
    let (least, greatest) = range(shown());
    // The scale is in doublings, and always has room for a loss.
    let (first, last) = (least.log2().floor().min(-1.0), greatest.log2().ceil().max(1.0));
    let x = |ratio: f64| (SCALE[0] + (SCALE[1] - SCALE[0]) * (ratio.log2() - first) / (last - first)).round();

    let (mut marks, mut y) = (Vec::<Box<dyn Node>>::new(), TOP);
    for (suite, heading) in SUITES.into_iter().filter(|&(suite, _)| cells_of(suite).next().is_some()) {
        marks.push(text("head", 16.0, y, heading).into());
        for job in cells_of(suite).map(|record| &record.job).unique() {
            y += LINE;
            let cells = cells_of(suite).filter(|record| record.job == *job);
            let (low, high) = range(cells.clone());
            marks.push(text("job", 28.0, y, job).into());
            marks.push(line("span", [x(low), x(high)], [y, y]).into());
            let span = [low, high].iter().map(|ratio| format!("{ratio:.2}")).dedup().join(" to ");
            marks.push(text("note end", WIDTH - 16.0, y, &span).into());
            for cell in cells {
                let dot = Circle::new().set("class", if ratio(cell) < 1.0 { "loss" } else { "win" });
                let title = Title::new(format!("{job} {}: {:.2}", cell.size, ratio(cell)));
                marks.push(dot.set("cx", x(ratio(cell))).set("cy", y).set("r", 4.5).add(title).into());
            }
        }
        y += 1.4 * LINE;
    }

    let title = "The fastest peer's time over ours";
    let setups =
        shown().map(|record| format!("{}, CUB {}", record.card, record.cub_version)).unique().join("; ");
    let page = Rectangle::new().set("class", "page").set("x", 0.5).set("y", 0.5).set("rx", 6);
    let mut chart = (Document::new().set("width", WIDTH).set("height", y).set("viewBox", (0.0, 0.0, WIDTH, y)))
        .set("role", "img")
        .add(Title::new(title))
        .add(Style::new(STYLE))
        .add(page.set("width", WIDTH - 1.0).set("height", y - 1.0))
        .add(text("head", 16.0, 20.0, &format!("{title}, with a dot for each size")))
        .add(text("note end", WIDTH - 16.0, 20.0, &setups))
        .add(text("loss end", x(1.0) - 8.0, 46.0, "← ours is slower"))
        .add(text("win", x(1.0) + 8.0, 46.0, "ours is faster →"));
    for power in first as i32..=last as i32 {
        let tick = 2f64.powi(power);
        chart.append(line(if power == 0 { "one" } else { "grid" }, [x(tick); 2], [TOP - 12.0, y - 14.0]));
        chart.append(text("note middle", x(tick), TOP - 22.0, &tick.to_string()));
    }
    format!("{}\n", marks.into_iter().fold(chart, Document::add))
}
