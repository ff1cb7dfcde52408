//! Starting, stopping and starting again.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::harness::{Client, Process, Scratch, Server, block_on, eventually, free_port, roadstead, run, value};

const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

/// Runs kubectl with the kubeconfig that the server wrote.
#[track_caller]
fn check_kubeconfig(server: &Server, kubeconfig: &Path) {
    run(server.command("kubectl").env("KUBECONFIG", kubeconfig).args(["get", "namespaces"])).prints("kube-system");
}

#[test]
fn a_first_start_makes_a_private_directory_and_a_kubeconfig_that_works() {
    let server = Server::start();
    let (data_dir, kubeconfig) = (server.data_dir(), server.data_dir().join("admin.kubeconfig"));
    assert_eq!(server.process().stdout(), format!("export KUBECONFIG={}\n", kubeconfig.display()));
    assert_eq!([mode(&data_dir), mode(&kubeconfig), mode(&data_dir.join("pki/keys.pem"))], [0o700, 0o600, 0o600]);
    check_kubeconfig(&server, &kubeconfig);
}

#[test]
fn objects_and_credentials_outlive_a_kill() {
    let mut server = Server::start();
    let made = server.admin().post(CONFIG_MAPS, &value!({"metadata": {"name": "kept"}, "data": {"a": "b"}})).ok();
    let copy = server.dir.write("copy", &server.dir.read("data/admin.kubeconfig"));
    server.restart();
    assert_eq!(server.admin().get(&format!("{CONFIG_MAPS}/kept")).ok(), made);
    check_kubeconfig(&server, Path::new(&copy));
}

#[test]
fn the_kubeconfig_follows_the_port() {
    let mut server = Server::start();
    server.restart_with(&["--secure-port=0"]);
    check_kubeconfig(&server, &server.data_dir().join("admin.kubeconfig"));
}

#[test]
fn a_kill_during_the_first_start_leaves_a_directory_that_starts() {
    for file in ["data", "data/pki", "data/pki/keys.pem", "data/pki/ca.crt", "data/admin.kubeconfig"] {
        let mut server = Server::stopped();
        let first = Process::spawn(&mut server.serve(&[]));
        eventually("the file appears", || server.dir.path().join(file).exists());
        drop(first);
        server.restart();
        server.admin().get("/api/v1/namespaces/default").ok();
    }
}

#[test]
fn a_second_server_leaves_the_directory_alone() {
    let server = Server::start();
    let kubeconfig = server.dir.read("data/admin.kubeconfig");
    for storage in ["--in-memory=false", "--in-memory"] {
        run(&mut server.serve(&[storage, &format!("--secure-port={}", free_port())])).fails("in use by another server");
    }
    assert_eq!(server.dir.read("data/admin.kubeconfig"), kubeconfig);
    server.admin().post(CONFIG_MAPS, &value!({"metadata": {"name": "still"}})).ok();
}

#[test]
fn a_busy_port_is_named() {
    let (server, taken) = (Server::stopped(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = taken.local_addr().unwrap();
    run(&mut server.serve(&[&format!("--secure-port={}", address.port())]))
        .fails(&format!("{address} is already in use"));
}

#[test]
fn a_file_in_place_of_the_directory_is_named() {
    let server = Server::stopped();
    let file = server.dir.write("data", "");
    run(&mut server.serve(&[])).fails(&format!("cannot use the data directory {file:?}"));
}

#[test]
fn a_signal_ends_open_watches_in_order() {
    for signal in ["TERM", "INT"] {
        let mut server = Server::start();
        let path = "/api/v1/namespaces/default/secrets?watch=true";
        let watches = [server.admin().watch(path), server.admin().with_http1().watch(path)];
        let _silent = std::net::TcpStream::connect(("127.0.0.1", server.port)).unwrap();
        server.stop(signal).ok();
        assert_eq!(watches.map(Iterator::count), [0, 0]);
    }
}

#[test]
fn a_server_in_memory_leaves_nothing_behind() {
    let home = Scratch::new();
    let mut command = roadstead();
    command.args(["serve", "--in-memory", "--secure-port=0"]).env_clear().env("HOME", home.path());
    let server = Process::spawn(command.env("TMPDIR", home.path()));
    eventually("the server is ready", || server.stdout().ends_with('\n'));
    let kubeconfig = PathBuf::from(server.stdout().trim().strip_prefix("export KUBECONFIG=").unwrap());
    check_kubeconfig(&Server::stopped(), &kubeconfig);
    server.signal("TERM");
    server.finish().ok();
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
}

#[test]
fn the_library_serves_in_process_and_lets_go_of_its_directory() {
    use roadstead_server::{Config, Storage};

    let dir = Scratch::new();
    let config = Config { data_dir: Some(dir.file("data").into()), storage: Storage::Embedded, ..Config::default() };
    for _ in 0..2 {
        let server = block_on(roadstead_server::Server::start(config.clone())).unwrap();
        Client::new(&format!("https://{}", server.address()), &server.certificate_authority()).get("/readyz").ok();
        block_on(server.shutdown());
    }
}
