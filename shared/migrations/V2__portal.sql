-- What the portal needs to say what really happened.

-- step: the theme of a link
ALTER TABLE sessions ADD theme text;

-- step: what a replay took
-- One row for each page of its first deliveries, by which it can tell what became of them.
CREATE TABLE replay_pages (
    replay_id uuid NOT NULL REFERENCES replays ON DELETE CASCADE,
    taken_before bigint NOT NULL,
    delivery_ids uuid[] NOT NULL,
    PRIMARY KEY (replay_id, taken_before)
);

-- step: names and patterns
-- Inlined into a search, so a name is found by its index, which needs the same collation.
CREATE FUNCTION is_named(name text, pattern text) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN right(pattern, 1) = '*' THEN starts_with(name COLLATE "C", left(pattern, -1)) ELSE name COLLATE "C" = pattern END;
