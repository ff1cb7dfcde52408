//! The parameters of the subresources that lead to a kubelet or a pod.

use crate::operation::Parameter;

const CONTAINER: Parameter = ("container", "string", "The container, if the pod has more than one.");

const LOG: &[Parameter] = &[
    CONTAINER,
    ("follow", "boolean", "Goes on with the lines that are yet to be written."),
    ("insecureSkipTLSVerifyBackend", "boolean", "Takes any certificate for the kubelet's."),
    ("limitBytes", "integer", "The most bytes to send."),
    ("previous", "boolean", "Reads the log of the container's last run."),
    ("sinceSeconds", "integer", "How far back to begin."),
    ("stream", "string", "Which output to read. It needs a feature gate that is off."),
    ("tailLines", "integer", "How many of the last lines to send."),
    ("timestamps", "boolean", "Puts its time in front of each line."),
];

const EXEC: &[Parameter] = &[
    ("command", "string", "One word of the command, which no shell reads. Repeat it for each."),
    CONTAINER,
    ("stderr", "boolean", "Connects standard error."),
    ("stdin", "boolean", "Connects standard input."),
    ("stdout", "boolean", "Connects standard output."),
    ("tty", "boolean", "Uses a terminal."),
];

/// Those in the query of a built-in subresource of that name.
pub(crate) fn parameters(subresource: &str) -> &'static [Parameter] {
    match subresource {
        "log" => LOG,
        "exec" => EXEC,
        "attach" => &EXEC[1..],
        "portforward" => &[("ports", "integer", "The ports to forward, for a client of plain WebSockets.")],
        "proxy" => &[("path", "string", "The path to ask for behind the proxy.")],
        _ => &[],
    }
}
