# The deployments of `dagan serve`, for a Prefect server and a process worker of your own:
#
#   prefect work-pool create dagan --type process
#   prefect deploy --all
#   DAGAN_HOME=/var/lib/dagan DAGAN_CONFIG=/etc/dagan.toml prefect worker start --pool dagan
#
# The config file names the source, the label and the inbox. docs/operations.md has the details.
name: dagan

# The flows come from the installed package, so there is nothing to pull.
pull: []

definitions:
  work_pool: &work_pool
    name: dagan
    job_variables:
      # Without this a run would start in a temporary folder, and lose the default home with it.
      working_dir: "{{ $PWD }}"
      # Prefect is imported before the flows are, too early for them to turn its telemetry off.
      env:
        DO_NOT_TRACK: "1"
        PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
        PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS: "false"

deployments:
  - name: dagan
    entrypoint: dagan.flows.retrain.retrain
    work_pool: *work_pool

  - name: dagan
    entrypoint: dagan.flows.watch.watch_inbox
    work_pool: *work_pool
    schedules:
      - interval: 30
    triggers:
      - type: event
        expect: [dagan.batch.arrived]

  - name: dagan
    entrypoint: dagan.flows.champion.score_batch
    work_pool: *work_pool

  - name: dagan
    entrypoint: dagan.flows.champion.promote
    work_pool: *work_pool

  - name: dagan
    entrypoint: dagan.flows.champion.roll_back
    work_pool: *work_pool

  - name: dagan
    entrypoint: dagan.flows.impute.impute
    work_pool: *work_pool
