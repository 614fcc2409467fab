package storage

import (
	"database/sql"
	"fmt"
)

// migrations[n] turns a journal of format n into one of format n+1. A new journal goes through them
// all. One that has been released never changes.
var migrations = [...]string{
	// A result's id is its folder's id times 2³² plus a row number that counts up within the folder.
	// So new rows are appended, and a folder's rows are one range, with no index to keep.
	`CREATE TABLE folders (id INTEGER PRIMARY KEY, path TEXT NOT NULL) STRICT;
	CREATE TABLE results (id INTEGER PRIMARY KEY, record BLOB NOT NULL) STRICT;
	CREATE TABLE notes (id INTEGER PRIMARY KEY, kind TEXT NOT NULL, name TEXT NOT NULL, value BLOB NOT NULL,
		UNIQUE (kind, name)) STRICT;
	CREATE INDEX notes_by_age ON notes (kind, id);`,

	// The array.Revision by which the task's files are known to give what they gave it.
	`ALTER TABLE results ADD COLUMN revision INTEGER NOT NULL DEFAULT 1;`,
}

const formatVersion = len(migrations)

// migrate brings a journal up to date in one transaction, so that a failure leaves it as it was.
func migrate(db *sql.DB, version int) error {
	if version == formatVersion {
		return nil
	}
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	for ; version < formatVersion; version++ {
		if _, err := tx.Exec(fmt.Sprintf("%s PRAGMA user_version = %d;", migrations[version], version+1)); err != nil {
			return fmt.Errorf("cannot bring it to format %d: %w", version+1, err)
		}
	}
	return tx.Commit()
}

// checkTables finds a journal that has lost a table, which SQLite itself takes for no damage.
func checkTables(db *sql.DB) error {
	var count int
	err := db.QueryRow("SELECT count(*) FROM sqlite_schema WHERE name IN ('folders', 'results', 'notes')").Scan(&count)
	if err == nil && count != 3 {
		return errDamaged
	}
	return err
}
