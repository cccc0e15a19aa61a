//! The few shapes of a diagram. Colours and fonts are classes of `style.css`.

use std::ops::Range;

use svg::node::element::path::Data;
use svg::node::element::{Path, Rectangle, Style, Text, Title};
use svg::{Document, Node};

pub(super) struct Canvas(Document);

/// Tenths of a pixel keep the file short.
pub(super) fn round(coordinate: f32) -> f32 {
    (coordinate * 10.0).round() / 10.0
}

/// The `svg` crate escapes markup, but XML has no way at all to write these characters.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}

impl Canvas {
    /// A page with a background of its own, so that it reads the same whatever it is shown on.
    pub(super) fn new(title: &str, width: f32, height: f32) -> Self {
        let document = Document::new().set("width", width).set("height", height).set("role", "img");
        let document = document.set("viewBox", (0.0, 0.0, width, height)).add(Title::new(printable(title)));
        let mut canvas = Self(document.add(Style::new(include_str!("style.css"))));
        canvas.rectangle("page", 0.5..width - 0.5, 0.5..height - 0.5, 6.0);
        canvas
    }

    /// One line of text, centred on `y`.
    pub(super) fn text(&mut self, class: &str, x: f32, y: f32, text: &str) {
        self.0
            .append(Text::new(printable(text)).set("class", class).set("x", round(x)).set("y", round(y + 4.0)));
    }

    pub(super) fn rectangle(&mut self, class: &str, x: Range<f32>, y: Range<f32>, radius: f32) {
        let corner = Rectangle::new().set("class", class).set("x", round(x.start)).set("y", round(y.start));
        let size = corner.set("width", round(x.end - x.start)).set("height", round(y.end - y.start));
        self.0.append(size.set("rx", radius));
    }

    pub(super) fn path(&mut self, class: &str, thickness: f32, data: Data) {
        self.0.append(Path::new().set("class", class).set("stroke-width", thickness).set("d", data));
    }

    pub(super) fn lines(
        &mut self,
        class: &str,
        thickness: f32,
        lines: impl IntoIterator<Item = [(f32, f32); 2]>,
    ) {
        let ends = lines.into_iter().map(|ends| ends.map(|(x, y)| (round(x), round(y))));
        self.path(class, thickness, ends.fold(Data::new(), |data, [from, to]| data.move_to(from).line_to(to)));
    }

    pub(super) fn finish(self) -> String {
        format!("{}\n", self.0)
    }
}
