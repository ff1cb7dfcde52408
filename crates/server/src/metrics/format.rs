//! From OpenMetrics, which the library writes, to the older text format, in which kube-apiserver serves its metrics.
//!
//! Kubernetes' names need the older one. OpenMetrics has no counter that ends in `_count`, and no gauge `x` beside a counter
//! `x_total`. It also spells the bound 1 as `1.0`, which rules that select `le="1"` do not match.

pub(crate) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

const HELP: &str = "# HELP ";

pub(super) fn convert(open_metrics: &str) -> String {
    let mut page = String::with_capacity(open_metrics.len());
    let mut lines = open_metrics.lines().filter(|line| *line != "# EOF").peekable();
    while let Some(first) = lines.next() {
        let (name, help) = first.trim_start_matches(HELP).split_once(' ').unwrap_or_default();
        let kind = lines.next().and_then(|line| line.rsplit(' ').next()).unwrap_or_default();
        let is_total = kind == "counter" && !name.ends_with("_count");
        let ending = if is_total { "_total" } else { "" };
        page.extend([HELP, name, ending, " ", help, "\n# TYPE ", name, ending, " ", kind, "\n"]);

        while let Some(sample) = lines.next_if(|line| !line.starts_with(HELP)) {
            let rest = sample.strip_prefix(name).unwrap_or(sample);
            page.push_str(name);
            match kind {
                "counter" if !is_total => page.push_str(rest.trim_start_matches("_total")),
                "histogram" => push_with_plain_bound(rest, &mut page),
                _ => page.push_str(rest),
            }
            page.push('\n');
        }
    }
    page
}

fn push_with_plain_bound(sample: &str, page: &mut String) {
    const START: &str = "_bucket{le=\"";
    match sample.strip_prefix(START).and_then(|rest| rest.split_once('"')) {
        Some((bound, rest)) => page.extend([START, bound.strip_suffix(".0").unwrap_or(bound), "\"", rest]),
        None => page.push_str(sample),
    }
}
