-- How the tables are stored and vacuumed.

-- Vacuum by a fixed amount of churn: dead entries gather at the head of the queue's index.
ALTER TABLE url SET (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 50000);
-- Every commit rewrites these rows. Room on their page keeps the updates heap-only.
ALTER TABLE lane SET (fillfactor = 50);
ALTER TABLE tally SET (fillfactor = 20);
-- Its rows live for a moment, and every commit looks through them.
ALTER TABLE inbox SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
-- Likewise. Hashes do not compress.
ALTER TABLE loose_bodies
    SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000),
    SET (toast_tuple_target = 8160), ALTER hashes SET STORAGE EXTERNAL;
-- Keep a usual page in its row. Bodies and pictures are compressed already.
ALTER TABLE page SET (toast_tuple_target = 8160);
ALTER TABLE page ALTER links SET STORAGE EXTERNAL;
ALTER TABLE body SET (toast_tuple_target = 8160);
ALTER TABLE body ALTER zstd SET STORAGE EXTERNAL;
ALTER TABLE screenshot ALTER picture SET STORAGE EXTERNAL;

-- A server that was built without lz4 keeps its default.
DO $$ BEGIN
    ALTER TABLE page ALTER anchors SET COMPRESSION lz4;
    ALTER TABLE page ALTER items SET COMPRESSION lz4;
    ALTER TABLE page ALTER ids SET COMPRESSION lz4;
    ALTER TABLE page ALTER link_notes SET COMPRESSION lz4;
    ALTER TABLE inbox ALTER urls SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$;
