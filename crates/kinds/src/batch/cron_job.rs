//! CronJob.

use roadstead_model::time::Timestamp;
use roadstead_model::{Cursor, Features, Value};

use super::{Schedule, job, time_zone};
use crate::core::pod::template;
use crate::table::{self, AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits, workload};

/// The longest name. A Job's name is its CronJob's and 11 more characters, and must fit in a label.
const MAX_NAME: usize = 52;

const JOB: &str = "spec.jobTemplate";

pub(super) struct CronJob;

impl Strategy for CronJob {
    fn traits(&self) -> Traits {
        Traits { generation: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, cron: &mut Value) {
        let spec = cron.entry("spec");
        spec.set_default("concurrencyPolicy", "Allow");
        spec.set_default("suspend", false);
        spec.set_default("successfulJobsHistoryLimit", 3);
        spec.set_default("failedJobsHistoryLimit", 1);
        job::default_nested(cron.entry(JOB));
    }

    fn apply_gated_defaults(&self, cron: &mut Value, features: Features) {
        workload::default_gated_template(cron.entry(JOB), features);
    }

    fn prepare_create(&self, cron: &mut Value, context: &Context<'_>) {
        workload::prepare_template(cron.entry(JOB), None, context.features);
    }

    fn prepare_update(&self, cron: &mut Value, old: &Value, context: &Context<'_>) {
        workload::prepare_template(cron.entry(JOB), Some(old.at(JOB)), context.features);
    }

    fn validate(&self, cron: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
        workload::warn_of_name(cron, old);
        let fits = cron.name().len() <= MAX_NAME;
        cron.field("metadata.name").check(fits, format_args!("must be no more than {MAX_NAME} characters"));

        let spec = cron.field("spec");
        let schedule = spec.field("schedule");
        if schedule.required()
            && let Err(error) = Schedule::parse(schedule.str())
        {
            schedule.invalid(error);
        }
        // A stored zone stays valid even if the database drops it.
        let zone = spec.field("timeZone");
        if zone.is_set() && old.is_none_or(|old| *old.at("spec.timeZone") != *zone) {
            validate_zone(zone);
        }
        spec.field("concurrencyPolicy").one_of(&["Allow", "Forbid", "Replace"]);
        workload::not_negative(
            spec,
            &["startingDeadlineSeconds", "successfulJobsHistoryLimit", "failedJobsHistoryLimit"],
        );

        let job = spec.field("jobTemplate.spec");
        job::validate_spec(job, old.map(|old| old.at(JOB)), context);
        job.field("selector").check(!job.has("selector"), "`selector` will be auto-generated");
        if job["manualSelector"].is_true() {
            job.field("manualSelector").unsupported(&["nil", "false"]);
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("Schedule", "When it runs.", Cell::Text("spec.schedule")),
            Column::text("Timezone", "The zone of its schedule.", Cell::TextOr("spec.timeZone", "<none>")),
            Column::new(
                "Suspend",
                "boolean",
                "",
                0,
                "Whether new runs are held back.",
                Cell::Of(|cron| if cron.at("spec.suspend").is_true() { "True" } else { "False" }.into()),
            ),
            Column::integer(
                "Active",
                "How many of its Jobs are running.",
                Cell::Of(|cron| cron.at("status.active").items().len().into()),
            ),
            Column::text("Last Schedule", "Time since it last started a Job.", Cell::At(last_schedule)),
            AGE,
            Column::text(
                "Containers",
                "The containers of its pods.",
                Cell::Of(|cron| template::containers_column(cron.at(JOB).at(workload::TEMPLATE))),
            )
            .wide(),
            Column::text(
                "Images",
                "The images of its pods.",
                Cell::Of(|cron| template::images_column(cron.at(JOB).at(workload::TEMPLATE))),
            )
            .wide(),
            Column::text(
                "Selector",
                "The selector of its Jobs.",
                Cell::Of(|cron| table::selector(cron.at(JOB).at("spec.selector"))),
            )
            .wide(),
        ];
        COLUMNS
    }
}

fn validate_zone(zone: Cursor<'_>) {
    match zone.str() {
        "" => zone.invalid("timeZone must be nil or non-empty string"),
        name if name.eq_ignore_ascii_case("Local") => {
            zone.invalid("timeZone must be an explicit time zone as defined in https://www.iana.org/time-zones");
        }
        name => _ = zone.check(time_zone(name).is_some(), format_args!("unknown time zone {name}")),
    }
}

fn last_schedule(cron: &Value, now: Timestamp) -> Value {
    let last = cron.at("status.lastScheduleTime");
    if last.is_null() { "<none>".into() } else { table::since(last, now).into() }
}
