-- Set for a notification about a run, whose `gate_id` is the run's id, a slash and an event's key.
-- Its row outlives the delivery by a day, so that no replica queues it again.
ALTER TABLE gateway_deliveries ADD COLUMN queued_at BIGINT;
