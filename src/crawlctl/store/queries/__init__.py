"""Everything off the hot path: crawls, status, exports, reports, schedules."""
