//! Jobs and CronJobs on simulated nodes.

use crate::harness::{Server, Value, eventually, value};

const FLAGS: &[&str] = &["--simulated-nodes=2"];
const JOBS: &str = "/apis/batch/v1/namespaces/default/jobs";
const PODS: &str = "/api/v1/namespaces/default/pods";

fn job(mut spec: Value) -> Value {
    spec.set("template.spec", value!({"restartPolicy": "Never", "containers": [{"name": "app", "image": "app"}]}));
    value!({"metadata": {"name": "work"}, "spec": spec})
}

#[test]
fn a_job_counts_each_pod_once_across_a_crash() {
    let mut server = Server::start_with(FLAGS);
    let admin = server.admin();
    admin.post(JOBS, &job(value!({"completions": 60, "parallelism": 3}))).ok();
    eventually("a pod has succeeded", || admin.get(&format!("{JOBS}/work")).ok().has("status.succeeded"));
    server.kill();
    server.restart_with(FLAGS);
    server.kubectl("wait --for=condition=Complete job/work --timeout=60s").ok();
    let admin = server.admin();
    let (status, pods) = (admin.get(&format!("{JOBS}/work")).ok().take("status"), admin.get(PODS).ok().take("items"));
    assert_eq!((status["succeeded"].int(), status["failed"].int(), pods.items().len()), (60, 0, 60));
}

#[test]
fn a_cron_job_runs_when_its_time_comes() {
    let server = Server::start_with(FLAGS);
    server.kubectl("create cronjob tick --image=app --schedule=@yearly").ok();
    let (admin, cron) = (server.admin(), "/apis/batch/v1/namespaces/default/cronjobs/tick");
    admin.patch("merge", cron, &value!({"spec": {"schedule": "@every 1s"}})).ok();
    eventually("a run has succeeded", || admin.get(cron).ok().has("status.lastSuccessfulTime"));
}

#[test]
fn another_controller_may_reset_the_start_time_only_as_it_resumes_a_job() {
    let server = Server::start();
    let admin = server.admin();
    admin.post(JOBS, &job(value!({"managedBy": "example.com/queue"}))).ok();
    let report = |year: i32, suspended: &str| {
        let conditions = value!([{"type": "Suspended", "status": suspended}]);
        let status = value!({"startTime": format!("{year}-01-01T00:00:00Z"), "conditions": conditions});
        admin.patch("merge", &format!("{JOBS}/work/status"), &value!({"status": status}))
    };
    report(2020, "True").ok();
    report(2021, "False").ok();
    report(2022, "False").refused(422, "status.startTime");
}
