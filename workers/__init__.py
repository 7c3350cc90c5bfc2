"""Jobs in time: submit, claim, heartbeat, stop and recover; and the copying of live clusters."""
