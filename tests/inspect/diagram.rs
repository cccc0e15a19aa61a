//! The diagram is sound SVG, and draws what the report says.

use std::{env, fs};

use obsidian_gpu::prelude::*;
use roxmltree::{Document, Node};

use crate::programs::{bitonic, gallery, halving_sum, named, on_tiles, sklansky};

fn of_class<'a>(svg: &'a Document, class: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    svg.descendants().filter(move |node| node.attribute("class") == Some(class))
}

fn words<'a>(text: Node<'a, 'a>) -> &'a str {
    text.text().unwrap().trim()
}

/// How many paths of a class are drawn, apart from the one in the key.
fn paths(svg: &Document, class: &str) -> usize {
    of_class(svg, class).count() - 1
}

/// The left, top, right and bottom of a rectangle.
fn edges(rectangle: Node) -> [f32; 4] {
    let [x, y, width, height] =
        ["x", "y", "width", "height"].map(|name| rectangle.attribute(name).unwrap().parse().unwrap());
    [x, y, x + width, y + height]
}

#[test]
fn the_picture_in_the_manual_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/diagram.svg");
    let diagram = named("Sklansky's scan of 128 elements", Options::new().width(64), 128, sklansky).diagram();
    if env::var("INSTA_UPDATE").as_deref() == Ok("always") {
        fs::write(path, &diagram).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == diagram,
        "run this test with INSTA_UPDATE=always to redraw {path}"
    );
}

#[test]
fn the_colours_and_the_map_agree_with_the_report() {
    for (name, kernel) in gallery() {
        let (report, text) = (kernel.report(), kernel.diagram());
        let svg = Document::parse(&text).unwrap();
        assert!(!text.contains("NaN") && !text.contains("inf"), "{name}");
        assert_eq!(paths(&svg, "wire shuffle") > 0, report.shuffles > 0, "{name}");
        assert_eq!(paths(&svg, "barrier") > 0, report.barriers > 0, "{name}");

        let tenants: Vec<_> = of_class(&svg, "tenant shared").map(edges).collect();
        assert_eq!(tenants.len(), report.computes.iter().filter(|c| c.shared_bytes > 0).count(), "{name}");
        for (number, [left, top, right, bottom]) in tenants.iter().enumerate() {
            assert!(left < right && top < bottom, "{name}");
            // A box is at least a pixel wide.
            let meets = |[l, t, r, b]: &[f32; 4]| right.min(*r) - left.max(*l) > 1.1 && top < b && t < bottom;
            assert!(!tenants[..number].iter().any(meets), "{name}: two arrays have the same bytes at once");
        }
    }
}

#[test]
fn a_plain_sum_has_a_wire_from_each_element_and_a_barrier_after_each_stage() {
    let text = on_tiles(Options::new().plain(), 8, halving_sum).diagram();
    let svg = Document::parse(&text).unwrap();
    let wires = |class| -> Vec<_> {
        of_class(&svg, class).skip(1).map(|path| path.attribute("d").unwrap().matches('L').count()).collect()
    };
    assert_eq!((wires("wire global"), wires("wire shared")), (vec![8], vec![4, 2, 1]));
    assert_eq!((paths(&svg, "wire register"), paths(&svg, "barrier")), (0, 3));
}

#[test]
fn a_long_network_labels_every_stage_and_stays_small() {
    for options in [Options::new(), Options::new().plain()] {
        let text = on_tiles(options, 1024, bitonic).diagram();
        let svg = Document::parse(&text).unwrap();
        let labels = of_class(&svg, "strong").filter(|label| words(*label).starts_with('#'));
        let heights: Vec<f32> = labels.map(|label| label.attribute("y").unwrap().parse().unwrap()).collect();
        assert!(heights.len() >= 55 && heights.windows(2).all(|pair| pair[1] - pair[0] >= 14.0));
        assert!(text.len() < 400_000, "{} bytes", text.len());
    }
}

#[test]
fn a_name_stays_text() {
    let text = named("</text><script>a & \"b\"]]>\0\u{ffff}", Options::new(), 8, halving_sum).diagram();
    let svg = Document::parse(&text).unwrap();
    let title = of_class(&svg, "title").next().unwrap();
    assert_eq!(words(title), "</text><script>a & \"b\"]]>\u{fffd}\u{fffd}");
    assert!(!svg.descendants().any(|node| node.has_tag_name("script")));
}

#[test]
fn a_kernel_with_no_stage_has_a_heading() {
    let kernel = Kernel::new("idle", |_: &mut Grid, _: GlobalMut<Exp<u32>>| {}).unwrap();
    let text = kernel.diagram();
    assert_eq!(words(of_class(&Document::parse(&text).unwrap(), "title").next().unwrap()), "idle");
    assert_eq!(kernel.report().computes, []);
}
