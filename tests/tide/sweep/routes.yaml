# Who may use each route, and a call that works for them. `$names` come from world.py.
# A route or method that is missing here fails the tests.

anyone:
  GET /sign-in/:
  POST /sign-in/: {username: owner, password: $password}
  POST /sign-out/:
  GET /password/forgotten/:
  POST /password/forgotten/: {email: owner@example.org}
  GET $password_link:
  POST $password_link:
  GET /join/$invitation_secret/:
  POST /join/$invitation_secret/: {username: new, time_zone: UTC, password: $password, password_again: $password}
  GET /downloads/tide-agent:
  GET /downloads/tidectl:
  GET /calendar.ics?key=$feed_key:

nobody:
  GET /api/v1/no-such-route:
  POST /api/v1/usage/report:  # only a reporter's token will do: see api/test_usage.py
  POST /api/v1/agent/join:  # only a join token will do, and then a node's credential: see api/test_agents.py
  POST /api/v1/agent/exchange:
  POST /sign-in/sso/:  # until a provider is set: see pages/sign_in/test_oidc.py
  GET /sign-in/sso/callback/:
  GET /frontend/.env:
  GET /frontend/$long_name.js:
  GET /admin/autocomplete/:
  GET /admin/r/0/0/:
  GET /admin/no-such-page/:

users:
  GET /:
  GET /frontend/:
  GET /demo/:
  GET /demo/samples/bookings.csv:
  POST /admin/logout/:
  GET /find/:
  GET /timeline/:
  GET /timeline/?pool=lab&view=week:
  GET /reservations/:
  GET /reservations/?show=all:
  GET /reservations/new/:
  POST /reservations/new/: &request {project: new, pool: main, gpus: 1, start: $start, end: $end}
  GET /reservations/$approved/:
  GET /reservations/$pending/:
  GET /reservations/$running/:
  GET /reservations/$rejected/:
  GET /reservations/$pending/card/:
  GET /tasks/:
  GET /tasks/new/:
  GET /tasks/new/notebook/:
  GET /tasks/new/shell/:
  GET /tasks/$notebook/:
  GET /tasks/$task/:
  GET /tasks/$deferred/:
  GET /tasks/$stopped/:
  GET /tasks/sweeps/$sweep/:
  GET /queue/:
  GET /scheduler/:
  GET /pools/:
  GET /pools/main/:
  GET /policies/:
  GET /nodes/:
  GET /nodes/export/:
  GET /nodes/$node/:
  GET /nodes/$busy_node/:
  GET /usage/:
  GET /carbon/:
  GET /carbon/totals/:
  GET /carbon/boards/:
  GET /reports/:
  GET /reports/usage.csv:
  GET /reports/statement/:
  GET /reports/statement.csv:
  GET /prices/:
  GET /audit/:
  GET /people/:
  GET /people/$owner/:
  GET /people/groups/:
  GET /people/projects/:
  GET /people/projects/new/:
  POST /people/projects/new/: {name: new, group: $group}
  GET /people/projects/new/class/:
  POST /people/projects/new/class/:
    {name: new, pool: lab, seats: 2, gpus: 2, weekday: 1, start: "14:00", end: "17:00", weeks: 2}
  GET /people/projects/$project/:
  GET /notices/:
  POST /notices/read/:
  GET /account/:
  POST /account/: {time_zone: Asia/Shanghai, email: new@example.org, current_password: $password}
  GET /account/password/:
  POST /account/password/: {current_password: $password, new_password1: far longer now, new_password2: far longer now}
  GET /account/logins/:
  GET /api/v1/logins:
  GET /account/tokens/:
  POST /account/tokens/: {name: laptop}
  GET /account/notices/:
  POST /account/notices/: {topics: [tasks]}
  POST /account/notices/feed/:
  POST /account/notices/feed/revoke/:

  GET /api/docs:
  GET /api/openapi.json:
  GET /api/compute-tide/bootstrap:
  POST /api/compute-tide/reservations:
    {applicant: a, department: d, project: new, taskType: t, poolId: main, gpuCount: 1, cpuCount: 1, memoryGb: 1,
     nodeCount: 1, startAt: $start, endAt: $end}
  GET /api/v1/overview:
  GET /api/v1/find?gpus=1&hours=1:
  GET /api/v1/reservations:
  POST /api/v1/reservations: *request
  POST /api/v1/reservations/preview: *request
  GET /api/v1/reservations/$approved:
  POST /api/v1/series: &series {<<: *request, every: day, until: $last_day}
  POST /api/v1/series/preview: *series
  GET /api/v1/series/$series:
  GET /api/v1/amendments:
  GET /api/v1/amendments/$amendment:
  GET /api/v1/allocations:
  GET /api/v1/allocations/$allocation:
  GET /api/v1/tasks:
  GET /api/v1/tasks/$task:
  GET /api/v1/tasks/$stopped:
  GET /api/v1/tasks/find?name=train:
  GET /api/v1/sweeps:
  GET /api/v1/sweeps/$sweep:
  GET /api/v1/scheduler:
  GET /api/v1/scheduler/queues:
  GET /api/v1/scheduler/shares:
  GET /api/v1/sites:
  GET /api/v1/sites/$site:
  GET /api/v1/pools:
  GET /api/v1/pools/main:
  GET /api/v1/policies:
  GET /api/v1/policies/$policy:
  GET /api/v1/nodes:
  GET /api/v1/nodes/export:
  GET /api/v1/nodes/types:
  GET /api/v1/nodes/$node:
  GET /api/v1/nodes/$node/next-free-slot:
  GET /api/v1/gpus:
  GET /api/v1/gpus/$gpu:
  GET /api/v1/maintenance:
  GET /api/v1/maintenance/$maintenance:
  GET /pools/desks/:
  GET /nodes/$workstation/:
  GET /api/v1/agents:
  GET /api/v1/agents/$workstation:
  GET /api/v1/usage:
  GET /api/v1/usage/$node:
  GET /api/v1/unbooked-processes:
  GET /api/v1/nodes/$node/gpu-history:
  GET /api/v1/reservations/$running/gpu-history:
  GET /api/v1/tasks/$task/gpu-history:
  GET /api/v1/carbon/options:
  GET /api/v1/carbon/boards:
  GET /api/v1/carbon/sites:
  GET /api/v1/carbon/sites/$site:
  GET /api/v1/carbon/receipts:
  GET /api/v1/carbon/receipts/totals:
  GET /api/v1/carbon/receipts/$receipt:
  GET /api/v1/carbon/receipts/$receipt/export:
  GET /carbon/receipts/$receipt/:
  GET /carbon/receipts/$receipt/export/:
  GET /api/v1/reports/usage:
  GET /api/v1/events:
  GET /api/v1/notices:
  POST /api/v1/notices/read:
  GET /api/v1/notices/mail:
  PUT /api/v1/notices/mail: {topics: [tasks]}
  POST /api/v1/notices/calendar:
  DELETE /api/v1/notices/calendar:
  GET /api/v1/groups:
  GET /api/v1/groups/$group:
  GET /api/v1/groups/$group/statement?month=2030-01:
  GET /api/v1/prices:
  GET /api/v1/prices/$price:
  GET /api/v1/projects:
  POST /api/v1/projects: {name: new}
  POST /api/v1/projects/set-up-class:
    {name: new, pool: lab, seats: 2, gpus: 2, weekday: tuesday, start: "14:00", end: "17:00", weeks: 2}
  POST /api/v1/projects/join: {link: $join_secret}
  GET /api/v1/projects/$project:
  GET /api/v1/users:
  GET /api/v1/users/me:

the owner and admins:
  POST /api/v1/tasks/$stopped/retry: {failed_only: false}
  POST /api/v1/sweeps/$sweep/retry: {failed_only: false}
  GET /api/v1/logins/$login:
  DELETE /api/v1/logins/$login:
  POST /account/logins/$login/unlink/:
  GET /api/v1/users/$owner:
  PATCH /api/v1/users/$owner: {full_name: Olive Owner}

the owner:
  GET /notices/$notice/:
  GET /tasks/$notebook/notebook/:
  GET /api/v1/tasks/$notebook/access:
  POST /api/v1/tasks/$shell/keep-alive:
  POST /account/tokens/$token/revoke/:
  POST /api/v1/logins/link: {secret: $link_secret}

members, and no admin:
  POST /people/projects/$project/default/:
  POST /api/v1/projects/$project/make-default: {pinned: true}

members:
  POST /reservations/new/: &ours {<<: *request, project: vision}
  POST /tasks/new/preview/: &task_form
    {project: vision, pool: lab, priority: normal, roles-TOTAL_FORMS: 1, roles-INITIAL_FORMS: 0,
     roles-0-name: main, roles-0-command: "true", roles-0-replicas: 1, roles-0-gpus: 1}
  POST /tasks/new/: *task_form
  POST /tasks/new/notebook/: &session_form {project: vision, pool: lab, gpus: 1}
  POST /tasks/new/shell/: *session_form
  POST /people/projects/$project/: {username: stranger}
  GET /people/projects/$project/edit/:
  POST /people/projects/$project/edit/: {name: renamed, group: $group}
  POST /people/projects/$project/remove/$teammate/:
  GET /people/projects/$project/students/:
  POST /people/projects/$project/students/: {roster: stranger}
  GET /people/projects/$project/links/:
  POST /people/projects/$project/links/: {role: student, uses: 2, days: 2}
  POST /people/projects/$project/links/$join_link/revoke/:
  POST /people/projects/$project/notebook/:

  POST /api/v1/reservations: *ours
  POST /api/v1/tasks: &task {project: vision, pools: [lab], roles: [{command: "true"}]}
  POST /api/v1/tasks/preview: *task
  POST /api/v1/projects/$project/add-member: {username: stranger}
  POST /api/v1/projects/$project/remove-member: {username: teammate}
  PATCH /api/v1/projects/$project: {student_gpus: 1}
  POST /api/v1/projects/$project/add-students: {roster: [stranger]}
  GET /api/v1/projects/$project/seats:
  POST /api/v1/projects/$project/open-notebook:
  GET /api/v1/projects/$project/join-links:
  POST /api/v1/projects/$project/make-join-link: {role: student, uses: 2}
  POST /api/v1/projects/$project/revoke-join-link: {id: $join_link}

members and approvers:
  GET /reservations/$pending/edit/:
  POST /reservations/$pending/edit/: {pool: main, gpus: 1, start: $start, end: $end}
  POST /reservations/$pending/change/: {gpus: 1}
  POST /reservations/$pending/cancel/:
  POST /reservations/$running/end/:
  POST /amendments/$amendment/withdraw/:
  POST /series/$series/cancel/:
  GET /reservations/$running/extensions/:
  GET /tasks/new/?copy=$task:
  GET /tasks/new/?reservation=$running:
  GET /tasks/new/notebook/?reservation=$running:
  POST /tasks/$shell/act/: {action: extend}
  POST /tasks/$task/act/: {action: stop}
  POST /tasks/$deferred/act/: {action: run-now}
  POST /tasks/sweeps/$sweep/act/: {action: stop}
  GET /tasks/$task/output/:
  GET /tasks/$task/output.txt:

  POST /api/compute-tide/reservations/$running/lifecycle: {action: ended}
  PATCH /api/v1/reservations/$pending: {gpus: 1}
  POST /api/v1/reservations/$pending/preview-changes: {gpus: 1}
  POST /api/v1/reservations/$pending/cancel:
  POST /api/v1/reservations/$running/end:
  POST /api/v1/series/$series/cancel: {from_date: $last_day}
  POST /api/v1/amendments/$amendment/withdraw:
  GET /api/v1/tasks/$task/logs:
  GET /api/v1/tasks/$task/logs/search?text=loss:
  GET /api/v1/tasks/$task/logs/download:
  POST /api/v1/tasks/$task/stop:
  POST /api/v1/tasks/$shell/extend: {seconds: 60}
  POST /api/v1/sweeps/$sweep/stop:
  POST /api/v1/sweeps/$sweep/run-now:
  POST /api/v1/tasks/$deferred/run-now:
  POST /api/v1/tasks/$deferred/pause:
  POST /api/v1/tasks/$deferred/resume:

approvers:
  GET /approvals/:
  POST /usage/processes/$process/stop/:
  POST /api/v1/unbooked-processes/$process/stop: {at_once: false}
  POST /approvals/approve/: {requests: [$pending], changes: [$amendment]}
  POST /approvals/reject/: {requests: [$pending], reason: too long}
  POST /reservations/$pending/approve/:
  POST /reservations/$pending/reject/:
  POST /reservations/$pending/flag/:
  POST /reservations/$approved/start/:
  POST /reservations/$pending/change/: {gpus: 1, approve: 1}
  GET /amendments/$amendment/fit/:
  POST /amendments/$amendment/approve/:
  POST /amendments/$amendment/reject/:
  POST /series/$series/approve/:
  POST /series/$series/reject/:

  POST /api/compute-tide/reservations/$pending/lifecycle: {action: approve}
  POST /api/v1/reservations/$pending/approve:
  POST /api/v1/reservations/$pending/adjust-and-approve: {gpus: 1}
  POST /api/v1/reservations/$pending/reject:
  POST /api/v1/reservations/$pending/flag:
  POST /api/v1/reservations/$approved/start:
  POST /api/v1/amendments/$amendment/approve:
  POST /api/v1/amendments/$amendment/reject:
  POST /api/v1/series/$series/approve:
  POST /api/v1/series/$series/reject:

admins:
  GET /prices/new/:
  POST /prices/new/: &price {pool: main, gpu_model: A100, start: $last_day, per_gpu_hour: "2.5", currency: EUR}
  POST /prices/$price/withdraw/:
  POST /api/v1/prices: *price
  DELETE /api/v1/prices/$price:
  POST /api/v1/groups: {name: new, weight: 2, gpu_quota: 4}
  PATCH /api/v1/groups/$unused_group: {weight: 2}
  DELETE /api/v1/groups/$unused_group:
  POST /api/v1/users: {username: new, email: new@example.org, group: unused, approves: [main], trusted: true}
  POST /api/v1/users/$owner/password-link:
  GET /demo/mail/:
  GET /demo/webhooks/:
  POST /reservations/new/: &for_owner {<<: *ours, owner: teammate}
  GET /reservations/import/:
  POST /reservations/import/: {file: $bookings_csv, time_zone: UTC, collisions: refuse}
  GET /scheduler/what-if/:
  POST /scheduler/what-if/: {gpus: 16, days: 30, copies: 1}
  POST /scheduler/: {max_starting: 5}
  GET /scheduler/policy/:
  POST /scheduler/policy/:
    {length_penalty_h: 48, long_task_h: 9, use_penalty_h: 4, half_life_h: 99, overdue_credit_h: 6}
  GET /sites/new/:
  POST /sites/new/: &site {name: new, pue: 1.2}
  GET /sites/$site/edit/:
  POST /sites/$site/edit/: *site
  POST /sites/$unused_site/delete/:
  GET /pools/+new/:
  POST /pools/+new/: &pool {name: new, site: $site, status: active, backend: manual}
  GET /pools/main/edit/:
  POST /pools/main/edit/: *pool
  POST /pools/unused/delete/:
  GET /policies/new/:
  POST /policies/new/: &policy {pool: main, name: new, label: a=b, effect: NoSchedule}
  GET /policies/$policy/edit/:
  POST /policies/$policy/edit/: *policy
  POST /policies/$policy/delete/:
  GET /nodes/upload/:
  POST /nodes/upload/: &inventory {files: $nodes_csv, pool: main}
  GET /nodes/new/:
  POST /nodes/new/: &node
    {name: new, pool: main, gpus-TOTAL_FORMS: 1, gpus-INITIAL_FORMS: 0, gpus-0-count: 8, gpus-0-model: A100}
  GET /nodes/$node/edit/:
  POST /nodes/$node/edit/: *node
  GET /nodes/$node/access/:
  POST /nodes/$node/access/: {open_to_all: 1}
  GET /nodes/$node/migrate/:
  POST /nodes/$node/migrate/: {target: lab}
  GET /nodes/$node/maintenance/:
  POST /nodes/$node/maintenance/: {start: $start, end: $end}
  GET /nodes/$node/out/:
  POST /nodes/$node/out/:
  GET /nodes/$node/retire/:
  POST /nodes/$node/retire/:
  POST /nodes/$broken_node/back/:
  GET /nodes/$node/gpus/0/out/:
  POST /nodes/$node/gpus/0/out/:
  POST /nodes/$node/gpus/1/back/:
  POST /maintenance/$maintenance/end/:
  GET /workstations/add/:
  POST /workstations/add/: {pool: new, hours: 24}
  POST /workstations/tokens/$join_token/revoke/:
  POST /nodes/$workstation/agent/revoke/:
  GET /usage/reporters/:
  POST /usage/reporters/: {name: new, pool: main}
  POST /usage/reporters/$reporter/revoke/:
  POST /api/v1/logins: {name: new, user: owner}
  GET /usage/logins/:
  POST /usage/logins/: {name: new, user: owner}
  POST /usage/logins/$login/forget/:
  POST /carbon/boards/: &board {name: A100, watts: 300}
  POST /carbon/boards/reset/: {name: Prototype}
  GET /carbon/options/:
  POST /carbon/options/: {carbon_min_gain_pct: 5, carbon_min_gain_grams: 5, carbon_urgent_room_pct: 5}
  GET /carbon/sites/$site/:
  POST /carbon/sites/$site/: &source {kind: fixed, fixed_grams_per_kwh: 200}
  GET /carbon/sites/$site/upload/:
  POST /carbon/sites/$site/upload/: {file: $intensities_csv}
  POST /carbon/sites/$site/disconnect/:
  GET /clusters/:
  GET /clusters/slurm/new/:
  POST /clusters/slurm/new/: {name: new}
  GET /clusters/slurm/$slurm/:
  POST /clusters/slurm/$slurm/enforce/:
  POST /clusters/slurm/$slurm/observe/:
  POST /clusters/slurm/$slurm/disconnect/:
  GET /clusters/new/:
  POST /clusters/new/: &cluster {name: new, site: default, context: new, node_grace_s: 60}
  GET /clusters/$cluster/:
  GET /clusters/$cluster/edit/:
  POST /clusters/$cluster/edit/: *cluster
  POST /clusters/$cluster/enforce/:
  POST /clusters/$cluster/observe/:
  POST /clusters/$unused_cluster/delete/:
  GET /clusters/$cluster/pools/:
  POST /clusters/$cluster/pools/: {pool_name: new, node_selector: a=b}
  GET /clusters/$cluster/pools/pods/:
  POST /clusters/$cluster/pools/pods/:
  POST /clusters/$cluster/pools/pods/delete/:
  GET /clusters/$cluster/projects/:
  POST /clusters/$unused_cluster/projects/: {project: $project, namespace: new}
  GET /clusters/$cluster/projects/$project/:
  POST /clusters/$cluster/projects/$project/: {namespace: new}
  POST /clusters/$cluster/projects/$project/delete/:
  POST /people/$stranger/: {group: $group, admin: 1}
  POST /people/$teammate/deactivate/:
  POST /people/$leaver/reactivate/:
  POST /people/$teammate/password-link/:
  GET /people/groups/new/:
  POST /people/groups/new/: &group {name: new, weight: 2}
  GET /people/groups/$unused_group/:
  POST /people/groups/$unused_group/: *group
  POST /people/groups/$unused_group/delete/:
  GET /people/invitations/:
  POST /people/invitations/: {invitee: new, group: $group}
  POST /people/invitations/$invitation/revoke/:
  POST /people/invitations/$join_link/allow-sign-up/:
  GET /notices/delivery/:
  POST /notices/delivery/retry/:
  POST /notices/delivery/test/:
  GET /notices/delivery/webhooks/new/:
  POST /notices/delivery/webhooks/new/: &webhook {name: new, url: "https://chat.invalid/new", topics: [tasks]}
  GET /notices/delivery/webhooks/$webhook/:
  POST /notices/delivery/webhooks/$webhook/: *webhook
  POST /notices/delivery/webhooks/$webhook/test/:
  POST /notices/delivery/webhooks/$webhook/secret/:
  POST /notices/delivery/webhooks/$webhook/remove/:

  GET /admin/:
  GET /admin/login/:
  GET /admin/password_change/:
  GET /admin/password_change/done/:
  GET /admin/jsi18n/:
  GET /admin/hardware/:
  GET /admin/hardware/site/:
  GET /admin/hardware/site/add/:
  POST /admin/hardware/site/add/: *site
  GET /admin/hardware/site/$site/:
  GET /admin/hardware/site/$site/history/:
  GET /admin/hardware/site/$site/change/:
  POST /admin/hardware/site/$site/change/: *site
  GET /admin/hardware/site/$unused_site/delete/:
  POST /admin/hardware/site/$unused_site/delete/: {post: "yes"}

  POST /api/compute-tide/nodes/$node/migrate: {targetPool: lab}
  POST /api/v1/reservations: *for_owner
  POST /api/v1/reservations/import: {file: $bookings_csv}
  POST /api/v1/tasks/$unreachable/write-off:
  GET /api/v1/scheduler/what-ifs:
  POST /api/v1/scheduler/what-ifs: {variants: [{changes: [{kind: gpus, value: 16}]}]}
  PATCH /api/v1/scheduler: {paused: true, policy: {half_life_h: 99}}
  POST /api/v1/sites: {name: new}
  PATCH /api/v1/sites/$site: {pue: 1.5}
  DELETE /api/v1/sites/$unused_site:
  POST /api/v1/pools: {name: new, site: default}
  PATCH /api/v1/pools/main: {type: batch}
  DELETE /api/v1/pools/unused:
  POST /api/v1/policies: *policy
  PATCH /api/v1/policies/$policy: {enabled: false}
  DELETE /api/v1/policies/$policy:
  POST /api/v1/nodes: {name: new, pool: main}
  POST /api/v1/nodes/import: *inventory
  PATCH /api/v1/nodes/$node: {cpus: 32}
  PUT /api/v1/nodes/$node/access: {open_to_all: true}
  POST /api/v1/nodes/$node/migrate: {pool: lab}
  POST /api/v1/nodes/$node/retire:
  POST /api/v1/nodes/$node/take-out-of-service:
  POST /api/v1/nodes/$broken_node/return-to-service:
  POST /api/v1/nodes/$node/take-gpu-out-of-service: {index: 0}
  POST /api/v1/nodes/$node/return-gpu-to-service: {index: 1}
  POST /api/v1/maintenance: {node: $node, start: $start, end: $end}
  POST /api/v1/maintenance/$maintenance/end:
  PATCH /api/v1/carbon/options: {advise_only: true}
  POST /api/v1/carbon/boards: *board
  DELETE /api/v1/carbon/boards?name=Prototype:
  PUT /api/v1/carbon/sites/$site/source: *source
  DELETE /api/v1/carbon/sites/$site/source:
  GET /api/v1/slurm-clusters:
  POST /api/v1/slurm-clusters: {name: new, site: default}
  GET /api/v1/slurm-clusters/$slurm:
  PATCH /api/v1/slurm-clusters/$slurm: {observe_only: false}
  DELETE /api/v1/slurm-clusters/$slurm:
  GET /api/v1/clusters:
  POST /api/v1/clusters: *cluster
  GET /api/v1/clusters/$cluster:
  PATCH /api/v1/clusters/$cluster: {observe_only: true}
  DELETE /api/v1/clusters/$unused_cluster:
  GET /api/v1/clusters/$cluster/nodes:
  GET /api/v1/clusters/$cluster/pods:
  PUT /api/v1/clusters/$cluster/pools/pods:
  DELETE /api/v1/clusters/$cluster/pools/pods:
  PUT /api/v1/clusters/$cluster/projects/$project: {namespace: new}
  DELETE /api/v1/clusters/$cluster/projects/$project:
  GET /api/v1/webhooks:
  POST /api/v1/webhooks: *webhook
  GET /api/v1/webhooks/$webhook:
  PATCH /api/v1/webhooks/$webhook: {enabled: false}
  DELETE /api/v1/webhooks/$webhook:
  GET /api/v1/join-tokens:
  POST /api/v1/join-tokens: {pool: new, site: default, hours: 1}
  GET /api/v1/join-tokens/$join_token:
  DELETE /api/v1/join-tokens/$join_token:
  DELETE /api/v1/agents/$workstation:
  POST /api/v1/webhooks/$webhook/secret:
  POST /api/v1/webhooks/$webhook/test:
  GET /api/v1/deliveries:
  GET /api/v1/deliveries/$delivery:
  POST /api/v1/deliveries/retry:
