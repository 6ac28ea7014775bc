"""Which of the commands that write the soak interrupts. A whole soak fails if it leaves one of them out."""

INTERRUPTED = set(
    """
    process-library:clone process-library:update process-library:rollback process-library:use process-library:add
    process-library:remove process-library:pin process:init gc
    plugin:add-marketplace plugin:update-marketplace plugin:remove-marketplace plugin:init plugin:install plugin:update
    plugin:configure plugin:uninstall plugin:update-registry plugin:remove-from-registry plugin:rollback plugin:sync
    plugin:gc
    run:create run:assign-process run:relocate run:iterate run:halt run:recover-process-error run:repair-journal
    run:rebuild-state task:post task:run task:cancel
    session:init session:associate session:resume session:update session:cleanup hook:run hook:log log
    harness:install-plugin harness:uninstall-plugin harness:bundle profile:write profile:merge
    breakpoint:approve-rule breakpoint:remove-rule scripts:trust scripts:untrust
    compress-output compression:toggle compression:set compression:reset
    harness:call harness:yolo harness:resume harness:plan harness:cleanup harness:retrospect harness:assimilate
    harness:user-install harness:project-install harness:plugins harness:anycli daemon:start
    """.split()  # noqa: SIM905
)
EXCEPTIONS = {
    "process-library:active": "It writes only by cloning, as process-library:clone does.",
    "harness:install": "A package manager does the writing.",
    "harness:invoke": "The agent does the writing.",
    "harness:contrib": "It needs a person at a terminal, and writes only its run.",
    "harness:forever": "It repeats harness:call, and does not end.",
    "daemon:stop": "It only sends a signal.",
    "worker": "It needs a Temporal server. Its own tests kill it.",
    "mcp:serve": "Its tools are the commands' functions.",
    "observe": "It answers through task:post's function.",
    "tui": "It answers through task:post's function.",
}
