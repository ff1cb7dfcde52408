//! Ratios as an SVG of bars, on a logarithmic scale.

use std::fmt::Write;

const LABELS_WIDTH: f64 = 230.0;
const DECADE_WIDTH: f64 = 170.0;
const TOP: usize = 56;
const ROW: usize = 22;

pub fn bars(title: &str, ratios: &[(&str, f64)]) -> String {
    let x = |ratio: f64| LABELS_WIDTH + ratio.max(1.0).log10() * DECADE_WIDTH;
    let bottom = TOP + ROW * ratios.len();
    let mut parts = format!(r#"<text x="{LABELS_WIDTH}" y="22" font-weight="bold">{title}</text>"#);
    for mark in [1.0, 5.0, 10.0, 20.0, 100.0] {
        let x = x(mark).round();
        write!(parts, "\n<path d=\"M{x} {TOP}V{bottom}\" stroke=\"#ccc\"/>").unwrap();
        write!(parts, r#"<text x="{x}" y="{}" text-anchor="middle">{mark}×</text>"#, TOP - 8).unwrap();
    }
    for (index, (name, ratio)) in ratios.iter().enumerate() {
        let (top, end) = (TOP + ROW * index + 3, x(*ratio).round());
        let baseline = top + 13;
        write!(parts, "\n<text x=\"{}\" y=\"{baseline}\" text-anchor=\"end\">{name}</text>", LABELS_WIDTH - 8.0)
            .unwrap();
        write!(parts, r##"<path d="M{LABELS_WIDTH} {top}H{end}v16H{LABELS_WIDTH}z" fill="#2a6f97"/>"##).unwrap();
        write!(parts, r#"<text x="{}" y="{baseline}">{ratio:.1}</text>"#, end + 6.0).unwrap();
    }
    let size = format!(r#"width="720" height="{}""#, bottom + 12);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" {size} font-family=\"sans-serif\" font-size=\"13\">\n\
         <rect {size} fill=\"#fff\"/>\n{parts}\n</svg>\n"
    )
}
