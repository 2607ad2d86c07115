"""The English of every message. Codes and parameter names are stored, so reword freely but keep both.

`hardware.phrases` describes the formats, and has the separators and the counts of GPUs and nodes.
"""

from hardware.phrases import marked as _
from hardware.phrases import marked_plural as _plural

WORDINGS: dict[str, str | tuple[str, str]] = {
    # Slurm
    "slurm_agent_joined": _("An agent on {host} now speaks for the Slurm cluster {cluster}."),
    "slurm_enforced": _("The Slurm cluster {cluster} is now enforced."),
    "slurm_watched": _("The Slurm cluster {cluster} is now only observed."),
    "slurm_unreachable": _("The Slurm cluster {cluster} cannot be reached. Its jobs and reservations go on."),
    "slurm_back": _("The Slurm cluster {cluster} can be reached again."),
    "pool_is_partition": _("The pool {pool} stands for the partition {name} of {cluster}."),
    "pool_without_cluster": _("{pool} is not connected to a Slurm cluster."),
    "cluster_agent_silent": _("No look has been recorded for three minutes. See its agent's log."),
    "cluster_disconnected": _(
        "The Slurm cluster {cluster} was disconnected, so Slurm will not hear of any change to it."
    ),
    "cluster_not_answering": _("The Slurm cluster {cluster} cannot be reached just now."),
    "cluster_takes_no_jobs": _("{cluster} is only observed: nothing is submitted or reserved there yet."),
    "cluster_only_watched": _(
        "Slurm does not hold it as booked, since an admin has yet to start enforcing this cluster."
    ),
    "cluster_has_not_heard": _("Slurm cannot be reached, and has not heard of it as it now stands."),
    "cluster_refused": _("Slurm refused it: {why}."),
    "cluster_maintenance": _("Slurm's maintenance reservation {name} takes its nodes."),
    "cluster_lost_it": _("Its reservation was deleted in Slurm, and is being made again."),
    "cluster_holds_it": _("Slurm now holds it as booked."),
    "no_member_linked": _(
        "Slurm holds its nodes, but no member has linked an account to use them. Run `tidectl link` there."
    ),
    "taken_in_cluster": _("Other work in Slurm took its place first."),
    "ended_unheld": _("It has ended, since Slurm does not hold its nodes."),
    "extension_taken_back": _("Slurm refused its extension, so it ends at {end}."),
    "jobs_on": _("Slurm jobs on {node} until {end}"),
    "outside_on": _("{what} on {node}"),
    "job_in_the_way": _("{job} of {login} is on {node} without this reservation, until {end} at the latest."),
    "handed_over": _("Passed on to the queue of {to}."),
    "job_not_submitted": _("It waits to be submitted to Slurm."),
    "job_waits": _("It waits in Slurm as job {id}: {why}."),
    "job_runs_unrecorded": _("Slurm has started job {id} on GPUs that are not free here yet."),
    "job_refused": _("Its job could not be submitted."),
    "job_refused_because": _("Slurm refused its job: {why}."),
    "job_without_account": _("Its owner no longer has an account linked in that cluster."),
    "job_ended": _("Slurm job {id} ended as {state}."),
    "job_forgotten": _("Slurm no longer knows job {id}."),
    # Agents
    "agent_pool_made": _("Created the pool {pool} at {site}."),
    "pool_takes_agents": _("{pool} is now an agent pool. Its nodes run tasks once they have joined."),
    "join_token_issued": _("Issued a join token for {pool}, good until {until}."),
    "join_token_revoked": _("Revoked a join token for {pool}."),
    "agent_joined": _("The agent of {node} joined {pool}."),
    "agent_revoked": _("Revoked the credential of the agent of {node}."),
    "node_without_agent": _("{node} has no agent, so it runs no tasks."),
    "agent_silent": _("{node} gets no new work, because its agent is silent."),
    "agent_disk_full": _("{node} gets no new work, because its agent's disk is full."),
    "agent_sees_no_gpus": _("{node} gets no new work, because nvidia-smi does not work there."),
    # Enforcement
    "process_on_gpu": _("process {pid} of {account} on {gpus}"),
    "without_booking": _("{account} is using {gpus} without a booking."),
    "on_others_booking": _("{account} is using {gpus}, which {holder} has booked."),
    "will_be_stopped": _(
        "After {time:%a %-d %b, %H:%M %Z}, this account's unbooked work on this machine will be stopped."
    ),
    "stopped_when_wanted": _("If the GPU is wanted, the work is stopped with {minutes:,} min of notice."),
    "over_share": _("{who} has {used_gib:.1f} GiB on {gpus}, where its share is {share_gib:.1f} GiB."),
    "will_be_stopped_if_over": _(
        "After {time:%a %-d %b, %H:%M %Z}, it will be stopped whenever it is over its share."
    ),
    "keep_to_share": _("The GPU is shared. Use less memory, or ask for a larger part."),
    "stop_over_share": _("Stopped because it used more than its share of a GPU's memory after a warning."),
    "may_be_stopped": _("An approver may stop the work."),
    "link_first": _(
        "No user is linked to this account, so no booking covers it until `tidectl link` is run."
    ),
    "book_it": _("To book it: {command}"),
    "book_another": _("To book another: {command}"),
    "process_stopped": _("Stopped {process}, which no booking covered."),
    "not_stopped": _("The agent did not stop {process}. {detail}"),
    "not_warned": _("The agent of {node} could not warn {account}, so nothing will be stopped. {detail}"),
    "stop_asked": _("Asked to stop {process} after {time:%a %-d %b, %H:%M %Z}."),
    "stop_asked_now": _("Asked to stop {process} at its node's next reading."),
    "stop_withdrawn": _("The order to stop {process} is withdrawn: it is now booked, exempt or not wanted."),
    "stop_unneeded": _("The order to stop {process} is closed: the process has ended."),
    "stop_needs_warning": _("No warning has reached {account} yet, so the grace period cannot be skipped."),
    "would_stop_now": _(
        "Its account has been warned. At its node's next reading, process {pid} gets SIGTERM, and SIGKILL "
        "{seconds} s later. Work that it has not saved is lost."
    ),
    "would_warn_and_stop": _(
        "{account} is warned now. Process {pid} is stopped after {time:%a %-d %b, %H:%M %Z}, "
        "unless it has a booking by then."
    ),
    "process_exempt": _("Exempt: it is never stopped."),
    "process_partly_booked": _("It is not stopped, since a booking of its own covers it in part."),
    "being_stopped": _("It is being stopped."),
    "stop_was_refused": _("The agent did not stop it. The audit trail says why."),
    "warned_until": _("Warned. It is stopped after {time:%a %-d %b, %H:%M %Z}."),
    "was_warned": _("Warned."),
    # Running as one's own account
    "login_assigned": _("The login name {name} now belongs to {user}."),
    "login_removed": _("The login name {name} no longer belongs to {user}."),
    "account_assigned": _("Tasks of {user} now run as the Unix account {name}."),
    "account_unassigned": _("Tasks of {user} no longer run as the Unix account {name}."),
    "account_proved": _("{user} linked the Unix account {name} on {node}, so their tasks run as it."),
    "proved_account_removed": _("The Unix account {name} on {node} is no longer linked to {user}."),
    "node_or_others": _("{node} or {others:,} other nodes"),
    "no_account": _(
        "Its owner has no Unix account linked on {nodes}. To link yours, log in there and run "
        "`tidectl link`, or ask an admin to add it under Settings → Login names."
    ),
    "some_nodes_lack_account": _(
        "It cannot run on {nodes}, where you have no Unix account linked. Run `tidectl link` there."
    ),
    "owner_deactivated": _("It would run as its owner, who has been deactivated."),
    "its_node_takes_no_work": _("It stays on {node}, which is not taking work."),
    "its_node_does_not_suit": _(
        "It stays on {node}, which is too small or does not suit it. Submit it on another machine or, if its "
        "folder is there too, choose one with `--node` or `--any-node`."
    ),
    "its_node_is_not_reserved": _(
        "It stays on {node}, which its reservation does not hold. Submit it on a reserved machine or, if its "
        "folder is there too, add `--any-node`."
    ),
    "replicas_leave_node": _(
        "Its replicas do not all fit on {node}, so they may run on other machines. Each of those needs its "
        "folder and programs at the same paths."
    ),
    "folder_needed_everywhere": _(
        "It may run on any machine of {pools:or}, and they do not share folders. Each needs its folder and "
        "programs at the same paths, unless you choose a machine."
    ),
    "folder_ignored": _(
        "Its folder, set-up lines and captured environment are ignored in {pools:or}, where tasks do not run "
        "as their owner."
    ),
    # Notices
    "of_reservation": _("Reservation {id}: {message}"),
    "reservation_summary": _(
        "{shape} for {project}, {start:%a %Y-%m-%d %H:%M} to {end:%a %Y-%m-%d %H:%M} ({zone})"
    ),
    "shape_without_gpus": _("No GPUs in {pool}"),
    "shape_of_model": _("{gpus} × {model} in {pool}"),
    "shape": _("{gpus:gpus} in {pool}"),
    "series_dates": _("{count:dates}, from {first} to {last}. The series now has {tally}."),
    "dates": _plural("{n:,} date", "{n:,} dates"),
    "dates_pending": _("{n} pending"),
    "dates_conflict": _("{n} in conflict"),
    "dates_approved": _("{n} approved"),
    "dates_running": _("{n} running"),
    "dates_ended": _("{n} ended"),
    "dates_rejected": _("{n} rejected"),
    "dates_cancelled": _("{n} cancelled"),
    "dates_expired": _("{n} expired"),
    # Reservations
    "and_more": _("{first} and {n:,} more"),
    "reservation_started": _("Started."),
    "rejected": _("Rejected."),
    "cancelled": _("Cancelled."),
    "flagged": _("An approver flagged it. It holds no GPUs until it is approved."),
    "released_early": _("Released early."),
    "ended_unstarted": _("Ended before it started, at no charge."),
    "approved": _("Approved."),
    "approved_on_other_gpus": _("Approved, on {has} in place of {had}."),
    "had_lost_place": _("It had lost its place."),
    "makes_room": _("That makes room for {reservation}."),
    "terms_changed": _("Its period or its shape has changed."),
    "moved_gpus": _("Moved to other GPUs of {hosts}. {why}"),
    "moved_between": _("Moved from {origin} to {hosts}. {why}"),
    "moved": _("Moved to {hosts}. {why}"),
    "room_again": _("There is room for it again, so its approval stands."),
    "room_now": _("There is room for it now. It awaits approval."),
    "approved_automatically": _("Approved automatically, under the pool's thresholds."),
    "ended_on_time": _("Ended on time."),
    "expired": _("Expired: its period passed while it was undecided."),
    "missed_period": _("Its period passed while the scheduler was down. No charge."),
    "ending_soon": _("It ends in about {minutes} min. Save your work, or ask to extend it."),
    "idle_advice": _("If you do not need it, release it for others."),
    "idle_release_warning": _("It will be released if it stays unused for another {minutes:,} min."),
    "idle_release_within": _("It will be released within {minutes:,} min unless it is used."),
    "idle": _("Unused for {minutes:,} min. {outcome}"),
    "idle_released": _("Released because it stayed unused after a warning. The rest is not charged."),
    "stale": _("It was edited after you opened it, so nothing was done. {what} Check it, and try again."),
    "amendment_rejected": _("The change was rejected. The reservation stays as it is."),
    "amendment_withdrawn": _("The change was withdrawn. The reservation stays as it is."),
    "requested": _("Requested."),
    "requested_for": _("Requested on behalf of {username}."),
    "more": _("{n:,} more"),
    "in_the_way": _("In the way: {names}."),
    "gpus_occupied": _("Someone is using its GPUs without a booking."),
    "nodes_taken": _("The nodes that it would keep are taken from it before its end."),
    "none": _("none"),
    "any": _("any"),
    "from_to": _("{what} from {old} to {new}"),
    "amendment_approved": _("The change was approved: {changes:semicolon}."),
    "details_edited": _("Edited its details: {names}."),
    "requested_anew": _("Requested anew in {pool}."),
    "changed": _("Changed {changes:semicolon}."),
    "amendment_requested": _(
        "Asked to change {changes:semicolon}. The reservation stays as it is until that is approved."
    ),
    "amendment_replaced": _("A later change replaces the one that was waiting."),
    "new_projects": _plural("{n:,} new project", "{n:,} new projects"),
    "imported_approved": _("Imported from a sheet of bookings, and so approved."),
    "imported": _("Imported from a sheet of bookings."),
    "project_created": _("Created the project {project}."),
    "idle_gpus": _plural("{n:,} idle GPU", "{n:,} idle GPUs"),
    "idle_cpus": _("idle CPUs and memory"),
    "task_of": _("{name}, a task of {owner}"),
    "task_and_more": _("{whom}, and {n} more"),
    "lent": _("Lent {what} to {whom}. Borrowers leave when a task of this reservation needs the room."),
    "reclaimed": _(
        "{borrower}, a task of {owner}, was told to leave within {grace_s} s, so that {wanted_by} can start."
    ),
    # Why a reservation does not fit
    "short_of_gpus": _("It needs {gpus:gpus}, and at the busiest moment {free}."),
    "short_of_one_model": _("It needs {gpus:gpus} of one model, and at the busiest moment {free}."),
    "only_free": _plural("only {n:,} is free", "only {n:,} are free"),
    "none_free": _("none is free"),
    "fragmented": _("Enough GPUs are free in the pool, but no room for it was found on {nodes} throughout."),
    "fragmented_cpus": _(
        "Enough GPUs are free in the pool, but no room for it, with its CPUs and memory, was found on "
        "{nodes} throughout."
    ),
    "no_longer_reservable": _("Some of what it holds is no longer open to reservations."),
    "taken_afterwards": _("What it holds is promised to others afterwards, and they cannot be moved."),
    "no_room": _("There is no room for it on {nodes:nodes} for the whole period."),
    "named_nodes": _("the named nodes"),
    "too_few_named_nodes": _(
        "The named nodes include {usable:nodes} that this request may use, and it needs {needed:,}."
    ),
    "too_few_nodes": _("The pool has {usable:nodes} that this request may use, and it needs {needed:,}."),
    "at_most_gpus": _(
        "The pool can give at most {most:,} GPUs of one model on {nodes:nodes}, not {asked:,}."
    ),
    "at_most_cpus": _("The pool can give at most {most:,} CPUs on {nodes:nodes}, not {asked:,}."),
    "at_most_memory_gib": _(
        "The pool can give at most {most:,} GiB of memory on {nodes:nodes}, not {asked:,}."
    ),
    "ends_before_start": _("The end must be after the start."),
    "needs_a_node": _("A reservation needs at least one node."),
    "so_little": _("So little"),
    "too_thin": _("{little} cannot be spread over {nodes:,} nodes: ask for fewer nodes."),
    "named_node_absent": _("A node that was asked for by name is not in service in this pool."),
    "asks_nothing": _("Ask for GPUs, CPUs or memory, or name the nodes to book whole."),
    "nodes_barred": _("{nodes:nodes} {why}"),
    "left_out": _("Left out: {reasons:semicolon}."),
    "barred_unreservable": _("not open to reservations"),
    "barred_by_taint": _("with the taint {taint}"),
    "barred_by_project": _("kept for other projects"),
    "no_gpus": _("No node that this request may use has a GPU."),
    "only_slices": _("The GPUs here are divided into MIG slices. Ask for one of {profiles}."),
    "barred_by_share": _("unable to give that part of a GPU"),
    "barred_by_student_share": _("unable to give each student's share of a GPU"),
    "no_such_model": _("There is no {gpu_model} here, only {models}."),
    "largest_gpu": _("the largest has {most_gib:g} GiB"),
    "memory_unknown": _("their memory is not recorded"),
    "no_such_memory": _("No GPU here has {gpu_memory_gib:g} GiB: {known}."),
    "no_model_on_enough_nodes": _("Fewer than {nodes:,} nodes here have suitable GPUs of one model."),
    "spread_evenly": _("Amounts are spread evenly. To take nodes of unequal size, name each of them."),
    "not_together": _("The pool cannot give these GPUs, CPUs and memory together on {nodes:nodes}."),
    # Quotas and budgets: a group's, and each person's in a pool
    "quota_at_most": _("{group} may hold at most {quota:gpus} at once"),
    "budget_name": _("the monthly budget of {group}"),
    "budget_too_small": _(
        "It needs {asked:,.1f} GPU-hours in {day:%B %Y}, and {group} has {left:,.1f} left of its budget of"
        " {budget:,}. Ask for less, release another reservation, or ask an admin for a larger budget."
    ),
    "budget_used_up": _(
        "{group} has used or booked all {budget:,} GPU-hours of its budget for {day:%B %Y}."
        " Run it inside a reservation, or ask an admin for a larger budget."
    ),
    "personal_quota_at_most": _("{person} may hold at most {quota:gpus} at once in {pool}"),
    "personal_budget_name": _("the weekly budget of {person} in {pool}"),
    "personal_budget_too_small": _(
        "It needs {asked:,.1f} GPU-hours in the week from {day:%-d %B}, and {person} has {left:,.1f} left of"
        " the {budget:,} that each person has in {pool}. Ask for less or for another week, or release"
        " something."
    ),
    "personal_budget_used_up": _(
        "{person} has used or booked all {budget:,} GPU-hours that each person has in {pool} this week."
        " Run it inside a reservation, in another pool, or from Monday."
    ),
    # Tasks
    "task_stopping": _("Stopping. {reason}"),
    "ran_to_the_end": _("It ran to the end."),
    "task_finished": _("Finished. {reason}"),
    "task_stopped": _("Stopped. {reason}"),
    "task_failed": _("Failed. {reason}"),
    "requeued": _("It is back in the queue, in its old place."),
    "requeued_for_retry": _("It is back in the queue for retry {retry} of {retries}."),
    "stop_owner": _("Stopped by hand."),
    "stop_time_limit": _("It reached its time limit."),
    "stop_preempted": _("Its GPUs were wanted back."),
    "stop_paused": _("Its run reached a booking, or the longest that its pool allows at a time."),
    "paused_by_hand": _("Paused by hand, until it is resumed."),
    "resumed_by_hand": _("Resumed by hand. It is back in the queue, in its old place."),
    "paused_for_carbon": _("It pauses through dirtier hours, until about {until}."),
    "paused_for_room": _("It pauses to leave room for other work, until about {until}."),
    "task_paused": _("Paused, with {hours:,.1f} h of its limit left. {reason}"),
    "did_not_save": _(
        "It was killed at the end of its grace period, so it may have lost work. It will not be paused for "
        "cleaner electricity again."
    ),
    "resumable_needs_volume": _(
        "In {pools:or} a container's own files are lost at each pause. Save to one of the project's volumes."
    ),
    "stop_hold_ended": _("Its reservation ended."),
    "stop_node_lost": _("A node was taken away."),
    "stop_replica_failed": _("A replica failed."),
    "stop_lost": _("A replica vanished."),
    "stop_cannot_start": _("A replica could not start."),
    "stop_slow_start": _("Its replicas did not all start in time."),
    "stop_rejected": _("A node rejected a replica."),
    "written_off": _("Written off without being seen to end."),
    "replicas_ended": _("{count} of {total} replicas ended."),
    "task_running": _("Running."),
    "it": _("It"),
    "replica": _("Replica {rank}"),
    "could_not_start": _("{who} could not start."),
    "rejected_by_node": _("{who} was rejected by its node before it ran."),
    "interrupted": _("{who} was lost: something else on its host stopped it."),
    "vanished": _("{who} was lost: it vanished without an exit code."),
    "exited": _("{who} exited with code {exit_code}."),
    "could_never_run": _("This task could never run. {why}"),
    "cannot_run_yet": _("This task cannot run yet. {why}"),
    "task_started": _("Started on {where}."),
    "task_started_borrowing": _("Started on {where}, borrowing from a reservation."),
    "task_started_beyond_quota": _("Started on {where}, borrowing idle GPUs beyond its group's quota."),
    "loan_recalled": _("It was borrowing GPUs, and {task} of the group {group} is due them."),
    "lender_needs_gpus": _("The lender's own work needs the GPUs back."),
    "no_namespace": _("{project} has no namespace in {cluster}, where {pool} runs. Ask an admin."),
    "tolerations_closed": _("An admin has not opened {closed} to applicants in {pool}. It allows {allowed}."),
    "pool_unconnected": _("{pool} is not connected to a cluster."),
    "cluster_unreachable": _("The cluster {cluster} cannot be reached."),
    "cluster_observed": _("The cluster {cluster} is in observe-only mode."),
    "submitted": _("Submitted to {where}."),
    # Shells and notebooks
    "stop_wait_limit": _("It gave up waiting."),
    "stop_disconnected": _("The terminal that opened it was closed, or lost its connection."),
    "stop_idle": _("Released because its GPUs stayed unused after a warning."),
    "session_ready": _("Your {kind} has started, and holds its GPUs."),
    "session_ending": _("Your {kind} ends at {end:%H:%M %Z}. Save your work, or extend it."),
    "session_extended": _("Extended until {end}."),
    "extension_past_reservation": _("It runs inside reservation {id}, which ends {end}. Extend that first."),
    "extension_promised": _("From {since}, what it holds on {node} is promised to {holder}. {advice}"),
    "extension_possible": _("It can be extended until then."),
    "extension_impossible": _("Save your work, and open another."),
    "holder_reservation": _("reservation {id}"),
    "holder_maintenance": _("maintenance"),
    "holder_task": _("a task in the queue"),
    # Sweeps and chains
    "sweep_submitted": _plural(
        "Submitted to {where} as the sweep {name}, of {n:,} run.",
        "Submitted to {where} as the sweep {name}, of {n:,} runs.",
    ),
    "sweep_progress": _plural("{n:,} run: {tally}.", "{n:,} runs: {tally}."),
    "sweep_runs": _plural("{n:,} run", "{n:,} runs"),
    "runs_finished": _("{n:,} finished"),
    "runs_failed": _("{n:,} failed"),
    "runs_stopped": _("{n:,} stopped"),
    "runs_running": _("{n:,} running"),
    "runs_pending": _("{n:,} waiting"),
    "wait_sweep_limit": _("The sweep runs at most {n:,} at a time."),
    "wait_for_success": _("It waits for {names} to succeed."),
    "wait_for_end": _("It waits for {names} to end."),
    "released_from_chain": _("What it follows has ended, so it joins the queue."),
    "predecessor_failed": _("It follows {name}, which failed."),
    "predecessor_stopped": _("It follows {name}, which was stopped."),
    "follows_a_failure": _("{name} has not succeeded, so this is stopped until you retry {name}."),
    "files_may_be_elsewhere": _(
        "Folders are not shared, so this may run on a machine that lacks some of the files of {name}. "
        "To be sure, keep both on one machine."
    ),
    "cannot_join_files": _("It cannot run on {node}, which has the files of the step before. {why}"),
    "retried_by_hand": _("Retried by hand."),
    "follower_is_back": _("Waiting again, since what it follows was retried."),
    # Why a task waits
    "wait_paused": _("An operator has paused the scheduler."),
    "wait_starting_limit": _("As many tasks are starting as an operator allows at once."),
    "wait_deferred": _("It is waiting for cleaner electricity."),
    "wait_budget": _(
        "What is left of its group's monthly budget does not cover its time limit. It waits for hours to be"
        " given back, a larger budget or the next month. A shorter limit may fit."
    ),
    "wait_reservation_not_started": _("Its reservation has not started."),
    "wait_reservation_full": _("Other tasks are using its reservation, or are ahead of it there."),
    "wait_evicting": _("Tasks that borrowed its reservation's GPUs have been told to leave."),
    "wait_promised": _("Room is kept for it as it comes free. Other tasks pass it only if they end in time."),
    "wait_behind_promise": _(
        "The free GPUs are kept for a task ahead of it, and its time limit is too long for it to finish "
        "first."
    ),
    "wait_reserved": _(
        "There is room now, but a reservation or maintenance needs it before this task's time limit is up. "
        "A shorter limit may fit."
    ),
    "wait_blocked": _(
        "The GPUs it would get are still occupied, by a task that is stopping or by work that Compute Tide "
        "did not start."
    ),
    "cpus": _plural("{n:g} CPU", "{n:g} CPUs"),
    "memory_gib": _("{n:g} GiB of memory"),
    "limit_overstated": _(
        "None of your last {runs} tasks with this time limit ran for over {longest_min:,} min. With a limit "
        "of {limit_min:,} min, such tasks would fit into more gaps and start sooner."
    ),
    "wait_quota_kept": _("What is left of its group's quota is kept for an older task."),
    "wait_quota": _("It would take its group past its quota of {quota:gpus}."),
    "wait_personal_quota": _(
        "It would take its owner past the {quota:gpus} that one person may hold at once in {pool}."
    ),
    "wait_personal_budget": _(
        "What is left of its owner's GPU-hours for the week in {pool} does not cover its time limit. It waits"
        " for hours to be given back, or for the next week. A shorter limit may fit."
    ),
    "wait_over_student_share": _(
        "It needs more than a student's share of this reservation, which is now {quota:gpus}. Submit it again"
        " with less, or open a new notebook from the project's page."
    ),
    "wait_student_share": _(
        "With its owner's other tasks, it would pass a student's share of this reservation, {quota:gpus}."
    ),
    "wait_quota_unless_preemptible": _(
        "It would take its group past its quota of {quota:gpus}. Only preemptible tasks may borrow more."
    ),
    "wait_to_borrow": _(
        "Its group's quota of {quota:gpus} has no room for it, so it waits for idle GPUs to borrow."
    ),
    "wait_ceiling": _(
        "It would take its group past its ceiling of {quota:gpus}, which includes what it borrows."
    ),
    "wait_borrowers": _("Tasks that borrowed the GPUs that it is due have been told to leave."),
    "wait_guaranteed": _("The free GPUs are guaranteed to other groups. A preemptible task may borrow them."),
    "wait_guaranteed_for_good": _(
        "It needs GPUs that are guaranteed to other groups. Make it preemptible, or smaller, or ask an admin."
    ),
    "wait_busy": _("The nodes that suit it have no room now for {needs}."),
    "its_replicas": _("its {n} replicas"),
    "gpu_slice": _("{gib:g} GiB of a GPU"),
    "it_object": _("it"),
    "and_last": _("{first} and {last}"),
    "replicas_of": _("{replicas} replicas of {each}"),
    "any_of": _("{parts:or}"),
    "agent_too_old": _("The agent of {nodes} is too old to open a shell. Ask an admin to upgrade it."),
    "no_node_for_project": _("No node in {where} is open to its project."),
    "no_node_with_labels": _("No node in {where} has the labels {labels}."),
    "no_node_with_gpus": _("No node in {where} has {gpus}."),
    "no_node_unsliced": _(
        "No node in {where} can give a replica several GPUs, because they are time-sliced. Ask for replicas"
        " of one GPU each."
    ),
    "its_reservation": _("its reservation"),
    "no_nodes": _("No node in {where} is taking work."),
    "untolerated": _("The nodes it needs have a taint it does not tolerate: {taints}."),
    "no_node_with_share": _(
        "No node in {where} can give that much of a GPU. A time-sliced node gives one of its shares at a"
        " time, and the others give whole GPUs."
    ),
    "mig_slices": _("MIG slices of {profile}"),
    "gpus_named": _("{names:space} GPUs"),
    "any_gpus": _("GPUs"),
    "gpus_with_memory": _("{kind} with at least {gpu_memory_gib:g} GiB each"),
    "replica_too_large": _(
        "A replica needs {need} on one node, and the largest that suits in {where} has {largest:g}."
    ),
    "task_too_large": _("It needs {gpus:gpus} at once, and {where} has {suitable:g} that suit."),
    "no_one_node": _("No one node in {where} has the GPUs, CPUs and memory that it needs."),
    "replicas_do_not_fit": _(
        "Its {replicas} replicas do not fit together on the nodes of one site in {where}."
    ),
    # Carbon
    "at_once_no_gain": _("Starts as soon as it can: no other time or site that it may use is much cleaner."),
    "at_once_no_time": _("Starts as soon as it can: its priority or deadline leaves no time to wait."),
    "at_once_no_room": _("Starts as soon as it can: the cleaner times and sites have no room for it."),
    "at_once_no_data": _("Starts as soon as it can: its site has no recent carbon data."),
    "at_once_no_energy": _("Starts as soon as it can: it has no GPUs or energy figure to save emissions on."),
    "at_once_opted_out": _("Starts as soon as it can: it was told not to wait for cleaner electricity."),
    "at_once_runs_on": _("Runs on without a pause: none would save much, or it has no time to spare."),
    "plan_pauses": _plural(
        "Runs in the cleaner hours at the site “{site}”, with {n} pause: {gain}.",
        "Runs in the cleaner hours at the site “{site}”, with {n} pauses: {gain}.",
    ),
    "advice_pauses": _("Advice only: running in {n} parts at the site “{site}” would emit {gain}."),
    "plan_yielded": _("Other work now needs the GPUs at its planned time. {change}"),
    "plan_deferred": _("Waits for cleaner electricity at the site “{site}”: {gain}."),
    "plan_moved": _("Goes to cleaner electricity at the site “{site}”: {gain}."),
    "advice": _("Advice only: starting at the site “{site}” would emit {gain}."),
    "advice_later": _("Advice only: starting {hours:.1f} h later at the site “{site}” would emit {gain}."),
    "grams": _("{n:,.0f} g"),
    "kilograms": _("{n:,.1f} kg"),
    "plan_gives_way": _(
        "Goes to a time with more room at the site “{site}”, to leave some GPUs for urgent tasks."
    ),
    "advice_gives_way": _("Advice only: starting now takes GPUs that would be left for urgent tasks."),
    "carbon_gain": _("about {mass} of CO₂ instead of {at_once}, {share:.0%} less"),
    "replanned_site": _("Planned for another site. {reason}"),
    "replanned_later": _("Planned {hours:.1f} h later than before. {reason}"),
    "replanned_sooner": _("Planned {hours:.1f} h sooner than before. {reason}"),
    "plan_cancelled": _("Its plan for cleaner electricity is cancelled. {reason}"),
    "may_defer": _("May wait for cleaner electricity."),
    "may_not_defer": _("Told not to wait for cleaner electricity."),
    "ended_late": _("it ended late"),
    "still_in_state": _("it was still {state}"),
    "missed_deadline": _("Missed its deadline: {where}."),
    "option_value": _("{option} to {value}"),
    "source_set": _("The carbon source of {site} is now {source}."),
    "source_removed": _("{site} no longer has a carbon source."),
    "source_replaced": _("The file replaced {replaced}."),
    "intensity_imported": _("Imported {hours:,} hours of carbon intensity for {site}."),
    "options_set": _("Set {listed}."),
    "plan_now_advice": _("Its plan for cleaner electricity is cancelled: the planner now only advises."),
    "power_rated": _("Rated {model} at {watts:g} W."),
    "power_removed": _("Removed the edited power of {model}."),
    # Prices and configuration
    "any_gpu": _("any GPU"),
    "price_set": _("An hour of {model} in {pool} costs {price} from {since}."),
    "price_removed": _("Withdrew the price of {price} for an hour of {model} in {pool} from {since}."),
    "configuration_applied": _("Applied the configuration file {file}."),
    "from_configuration": _("from a configuration file"),
    "through_api": _("through the API, for {admin}"),
    # Nodes and their use
    "node_both": _("{first}, and {second}"),
    "node_change": _("{node} {change}"),
    "sentence": _("{clause}."),
    "once_drained": _("Once drained, it {change}."),
    "draining": _("{node} takes no new work. {reason}"),
    "node_drained": _("Its node is being drained."),
    "node_moves": _("moves from {origin} to {target}"),
    "node_leaves": _("leaves service"),
    "node_retired": _("is retired"),
    "back_in_service": _("{what} is back in service."),
    "gpu_leaves": _("takes GPU {index} out of service"),
    "because": _("{what} ({reason})"),
    "gpu_details": _("GPU details"),
    "gpus_from_to": _("GPUs from {old} to {new}"),
    "projects": _("projects"),
    "node_changes": _("changes: {phrases}"),
    "unknown": _("unknown"),
    "node_joins": _("{node} joins {pool} (GPUs: {gpus})."),
    "maintenance": _("{node} has maintenance from {start:%Y-%m-%d %H:%M} to {end}"),
    "maintenance_ended": _("The maintenance of {node} from {start:%Y-%m-%d %H:%M} to {end} ended early."),
    "maintenance_called_off": _(
        "The maintenance of {node} from {start:%Y-%m-%d %H:%M} to {end} is called off."
    ),
    "maintenance_lifted": _("The maintenance no longer keeps it off {node}."),
    "maintenance_lifted_until": _("The maintenance no longer keeps it off {node} before {end}."),
    "quota": _("quota"),
    "budget": _("budget"),
    "clauses": _("{parts:semicolon}"),
    "maintenance_cut_short": _(
        "The maintenance of {node} is cut short, but having the node sooner would take {group} past its "
        "{limit}. It still has it from {start}."
    ),
    "maintenance_cut_short_for_owner": _(
        "The maintenance of {node} is cut short, but having the node sooner would take {owner} past the "
        "pool's limit for each person. It still has it from {start}."
    ),
    "displaced": _("{cause}, and there is no other room for it."),
    "task_loses_place": _("It loses its place {when}: {cause}."),
    "same_gpus_again": _("It has the same GPUs again from {back_at}."),
    "keeps_the_rest": _("It keeps the rest."),
    "nothing_left": _("With nothing left, it ends early."),
    "loses": _("It loses {what} {when}: {cause}. {result}"),
    "ended_with_nothing": _("Ended early, having lost all that it held."),
    "lost_gpus": _("GPU {indices:and}"),
    "lost_cpus": _("some CPUs or memory"),
    "of_node": _("{what} of {node}"),
    "at": _("at {at}"),
    "now": _("now"),
    "reporter_issued": _("Issued the reporter token {reporter}."),
    "reporter_revoked": _("Revoked the reporter token {reporter}."),
    "pool_created_at": _("Created the pool {pool} at {site}."),
    "nodes_imported": _("Imported nodes into {pool}: {tally}."),
    "import_report": _("{nodes:nodes}, {gpus:gpus}: {tally}."),
    "nodes_added": _("{n} added"),
    "nodes_changed": _("{n} changed"),
    "nodes_unchanged": _("{n} unchanged"),
    "nodes_skipped": _("{n} skipped"),
    "node_missing": _("leaves service (gone from the cluster)"),
    "node_not_ready": _("leaves service (not ready)"),
    "node_shrunk": _("leaves service (offers less than before)"),
    "some_of_its_gpus": _("{has} of its {had} GPUs"),
    "offers_fewer": _("{node} offers {gpus} now."),
    "cluster_lost": _("The cluster {cluster} cannot be reached. Its running tasks are left as they are."),
    "cluster_back": _("The cluster {cluster} answers again."),
    "node_marked": _("On {node} in {cluster}: {changes}."),
    "advice_missing": _(
        "Take a missing GPU out of service, or import the node again from `nvidia-smi -q -x`."
    ),
    "holds_missing": _("This reservation holds a missing GPU."),
    "advice_faulty": _("Take a faulty GPU out of service, or import the node again from `nvidia-smi -q -x`."),
    "holds_faulty": _("This reservation holds a faulty GPU."),
    "gpu_indices": _plural("GPU {indices}", "GPUs {indices}"),
    "gpu_faulty": _("GPU {index} of {node} is faulty: its driver says {fault!r}."),
    "gpus_match": _("The GPUs of {node} match its record again."),
    "indices_shifted": _("This reservation's indices may now name other people's GPUs."),
    "gpu_count_differs": _("{node} reports {reported:gpus}, and has {recorded} on record."),
    "gpus_missing": _("{node} no longer reports {which}, so its driver may number the others differently."),
    "gpus_renumbered": _("The driver of {node} now numbers its GPUs differently from the record."),
    "gpus_of_node": _plural("GPU {indices} of {node}", "GPUs {indices} of {node}"),
    "gpus_idle": _("Nothing has run on {gpus} for an hour. If you need fewer GPUs, give some back."),
    "unbooked_use": _(
        "{who} is using {gpus} without a reservation. Book it, so that others can plan around it."
    ),
    "intruder": _("{who} is using {gpus}, which this reservation holds."),
    "unknown_login": _("If that login is a member's, an admin can say so under Settings → Login names."),
    "pod_in_the_way": _(
        "The pod {pod} ({verdict}) holds {gpus:gpus} on {node}, which leaves {reservation} short. Its owner"
        " or a cluster admin must remove it."
    ),
    "some_gpus_of_node": _("{n:gpus} of {node}"),
    "maintenance_overlaps": _("{node} already has maintenance from {start:%Y-%m-%d %H:%M} to {end}."),
    # Administration
    "reservations": _plural("{n:,} reservation", "{n:,} reservations"),
    "tasks": _plural("{n:,} task", "{n:,} tasks"),
    "cluster_connected": _("Connected the cluster {cluster}."),
    "cluster_changed": _("Changed the cluster {cluster}."),
    "now_observed": _("It is only observed now."),
    "now_enforced": _("It is enforced now."),
    "cluster_removed": _("Removed the cluster {cluster}."),
    "pool_connected": _("Connected {pool} to {cluster}."),
    "pool_link_changed": _("Changed how {pool} runs in {cluster}."),
    "pool_disconnected": _("Disconnected {pool} from {cluster}."),
    "namespace_set": _("{project} works in the namespace {namespace} of {cluster}."),
    "namespace_removed": _("{project} has no namespace in {cluster} now."),
    "group_changed": _("Changed the group {group}"),
    "group_created": _("Created the group {name}"),
    "group_renamed": _("Changed the group {group}, now called {name}"),
    "no_quota": _("no quota"),
    "quota_of": _("at most {gpus} GPUs"),
    "with_guarantee": _("{quota}, {gpus:gpus} guaranteed"),
    "with_ceiling": _("{quota}, up to {gpus:gpus} by borrowing"),
    "no_budget": _("no budget"),
    "budget_of": _("{hours} GPU-hours a month"),
    "group_saved": _("{done}: weight {weight}, {quota}, {budget}."),
    "group_limits": _("Its group, {group}, has new limits: {quota}, {budget}."),
    "member_deactivated": _("{user} was deactivated, and leaves {work:and} for {project} to keep or end."),
    "trusted": _("{user} is now trusted with local pools."),
    "untrusted": _("{user} is no longer trusted with local pools."),
    "urgent_allowed": _("{user} may now submit urgent tasks."),
    "urgent_forbidden": _("{user} may no longer submit urgent tasks."),
    "user_moved": _("Moved {user} to the group {group}."),
    "still_charged": _("{project} is still charged to {group}."),
    "approver_added": _("{user} now approves for {pool}."),
    "approver_removed": _("{user} no longer approves for {pool}."),
    "pinned": _("{user} pinned {project} as their default project."),
    "unpinned": _("{user} unpinned {project} as their default project."),
    "project_renamed": _("Renamed the project {project} to {name}."),
    "project_moved": _("Moved the project {project} to the group {group}."),
    "member_added": _("Added {user} to {project}."),
    "student_added": _("{user} is now a student of {project}."),
    "student_promoted": _("{user} is now a full member of {project}."),
    "student_share": _("Each student of {project} may hold {gpus:gpus} at once."),
    "no_student_share": _("The students of {project} have no limit."),
    "member_removed": _("Removed {user} from {project}."),
    "the_site": _("the site {name}"),
    "the_pool": _("the pool {name}"),
    "the_policy": _("the policy {name}"),
    "policy_deleted": _("Deleted the policy {policy}."),
    "fields_changed": _("Changed {what}: {fields}."),
    "created": _("Created {what}."),
    "deleted": _("Deleted the {kind} {name}."),
    "deleted_with": _("Deleted the {kind} {name}, and with it {others}."),
    "row_changed": _("Changed the {kind} {name}."),
    "row_added": _("Added the {kind} {name}."),
    "webhook_changed": _("Changed the webhook {webhook}."),
    "webhook_added": _("Added the webhook {webhook}."),
    "webhook_secret_replaced": _("Replaced the signing secret of the webhook {webhook}."),
    "webhook_removed": _("Removed the webhook {webhook}."),
    "to_webhook": _("to the webhook {webhook}"),
    "by_mail": _("by e-mail"),
    "notice_tested": _("A test notice was sent {way}."),
    "feed_created": _("Made a calendar feed for {user}."),
    "feed_revoked": _("Revoked the calendar feed of {user}."),
    "scheduler_paused": _("Paused the scheduler."),
    "scheduler_resumed": _("Resumed the scheduler."),
    "starts_limited": _("Limited starting tasks to {limit}."),
    "starts_unlimited": _("Lifted the limit on starting tasks."),
    "rekeyed": _("Secrets encrypted with the present key: {n:,}."),
    "restored": _("Restored the backup of {taken_at}."),
    # Accounts
    "admin_invited": _("Invited an admin to {group}."),
    "user_invited": _("Invited a user to {group}."),
    "by_invitation": _("on an invitation from {inviter}"),
    "join_link_made": _("Made a link by which up to {uses:,} can join {project}, until {end}."),
    "join_link_creates_accounts": _("A join link of {project} now also creates accounts."),
    "join_link_revoked": _("Revoked a join link of {project}."),
    "invitation_revoked": _("Revoked an invitation."),
    "password_changed": _("Changed the password of {user}."),
    "password_link_made": _("Made a password link for {user}."),
    "password_link_requested": _("Someone asked for a password link for {user}."),
    "by_single_sign_on": _("by single sign-on"),
    "single_sign_on_linked": _("Linked {user} to single sign-on."),
    "token_created": _("Created an API token for {user}."),
    "token_revoked": _("Revoked a token of {user}."),
    "admin_added": _("Added the admin {user} {how}."),
    "user_added": _("Added the user {user} {how}."),
    "time_zone": _("time zone"),
    "language": _("language"),
    "email": _("e-mail address"),
    "admin_granted": _("Made {user} an admin."),
    "admin_revoked": _("{user} is no longer an admin."),
    "deactivated": _("Deactivated {user}."),
    "reactivated": _("Reactivated {user}."),
    "profile_changed": _("Changed the {changed:and} of {user}."),
    "name_changed": _("Changed the full name of {user}."),
    "as_sample_data": _("as sample data"),
    "from_command_line": _("from the command line"),
}
