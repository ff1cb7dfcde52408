//! The process, under the names that Go's Prometheus client gives it. Most of this is known only on Linux.

use std::fs;

use super::page::MetricsPage;

/// The unit of the times in `/proc/self/stat`, which Linux keeps fixed for programs.
const TICKS_PER_SECOND: f64 = 100.0;

pub(super) fn add_to(page: &mut MetricsPage) {
    if let Some(seconds) = cpu_seconds() {
        page.seconds("process_cpu_seconds", "Processor time, in the program and in the kernel", seconds);
    }

    let [status, limits] = ["status", "limits"].map(|file| fs::read_to_string(format!("/proc/self/{file}")));
    for (name, help, file, line, unit) in [
        ("process_resident_memory_bytes", "Memory in use", &status, "VmRSS:", 1024),
        ("process_virtual_memory_bytes", "Address space in use", &status, "VmSize:", 1024),
        ("process_threads", "Threads", &status, "Threads:", 1),
        ("process_max_fds", "The limit on open files", &limits, "Max open files", 1),
    ] {
        if let Some(amount) = file.as_ref().ok().and_then(|text| number_after(text, line)) {
            page.gauge(name, help, amount.saturating_mul(unit));
        }
    }
    if let Ok(files) = fs::read_dir("/proc/self/fd") {
        page.gauge("process_open_fds", "Open files and sockets", files.count());
    }

    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        let help = "Asynchronous tasks, under the name that dashboards for kube-apiserver read";
        page.gauge("go_goroutines", help, runtime.metrics().num_alive_tasks());
    }
}

fn number_after(text: &str, start: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(start))?.split_whitespace().next()?.parse().ok()
}

fn cpu_seconds() -> Option<f64> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // The second field is the program's name in brackets, which may hold anything. The times are the 14th and 15th.
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    let ticks: f64 = times.map(|field| field.parse::<f64>().ok()).sum::<Option<_>>()?;
    Some(ticks / TICKS_PER_SECOND)
}
