// Command kubelet answers for logs, exec and port-forward with the streaming code of a real node, and runs no container.
// It prints its loopback port once it listens.
package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"k8s.io/cri-streaming/pkg/streaming/portforward"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	"k8s.io/utils/exec"
)

const patience = time.Minute

func main() {
	routes := http.NewServeMux()
	routes.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", serveLog)
	routes.HandleFunc("/exec/{namespace}/{pod}/{container}", serveExec)
	routes.HandleFunc("/portForward/{namespace}/{pod}", servePortForward)

	server := httptest.NewTLSServer(routes)
	fmt.Println(server.Listener.Addr().(*net.TCPAddr).Port)
	select {}
}

// serveLog writes one line. A log that is followed then stays open, so the line arrives only if nothing holds it back.
func serveLog(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, "%s has started\n", r.PathValue("container"))
	if r.FormValue("follow") == "true" {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}
}

func serveExec(w http.ResponseWriter, r *http.Request) {
	options, err := remotecommand.NewOptions(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	remotecommand.ServeExec(w, r, pod{}, r.PathValue("pod"), "", r.PathValue("container"), r.Form["command"],
		options, patience, patience, remotecommand.SupportedStreamingProtocols)
}

func servePortForward(w http.ResponseWriter, r *http.Request) {
	options, err := portforward.NewV4Options(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	portforward.ServePortForward(w, r, pod{}, r.PathValue("pod"), "",
		options, patience, patience, portforward.SupportedProtocols)
}

// pod has the commands `echo`, `cat` and `sleep`, and an echo server on each port.
type pod struct{}

// ExecInContainer implements remotecommand.Executor.
func (pod) ExecInContainer(
	_ context.Context, _, _, _ string, command []string,
	stdin io.Reader, stdout, stderr io.WriteCloser,
	_ bool, _ <-chan remotecommand.TerminalSize, _ time.Duration,
) (err error) {
	switch command[0] {
	case "echo":
		_, err = fmt.Fprintln(stdout, strings.Join(command[1:], " "))
	case "cat":
		_, err = io.Copy(stdout, stdin)
	case "sleep":
		_, err = fmt.Fprintln(stdout, "asleep")
		time.Sleep(patience)
	default:
		fmt.Fprintf(stderr, "%s: not found\n", command[0])
		err = exec.CodeExitError{Err: fmt.Errorf("%s was not found", command[0]), Code: 127}
	}
	return err
}

// PortForward implements portforward.PortForwarder.
func (pod) PortForward(_ context.Context, _, _ string, _ int32, stream io.ReadWriteCloser) error {
	defer stream.Close()
	_, err := io.Copy(stream, stream)
	return err
}
