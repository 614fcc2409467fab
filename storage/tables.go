package storage

import (
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"

	"clbatch/storage/array"
)

// rowsPerInsert spreads the cost of a statement over many rows.
const rowsPerInsert = 128

// folderRef names a results folder in the journal. Its path starts at the state folder, so that a
// project can be moved.
type folderRef struct {
	id   int64
	path string
}

// resultRow is a sealed record and its place.
type resultRow struct {
	folder *folderRef
	row    uint32
	sealed []byte
}

func resultID(folder int64, row uint32) int64 { return folder<<32 | int64(row) }

func resultRange(folder int64) []any {
	return []any{resultID(folder, 0), resultID(folder, math.MaxUint32)}
}

// folders lists the known folders by rising id.
func (j *journal) folders() (all []folderRef, err error) {
	err = j.query(func(db *sql.DB) error {
		all = nil
		var ref folderRef
		return eachRow(db, "SELECT id, path FROM folders ORDER BY id", nil, []any{&ref.id, &ref.path}, func() error {
			if ref.id <= 0 || ref.id > math.MaxInt32 {
				return errDamaged
			}
			all = append(all, ref)
			return nil
		})
	})
	return all, err
}

func (j *journal) addFolder(ref folderRef) { j.change(ref.insert) }

func (ref folderRef) insert(tx *sql.Tx) error {
	_, err := tx.Exec("INSERT OR IGNORE INTO folders (id, path) VALUES (?, ?)", ref.id, ref.path)
	return err
}

func (j *journal) dropFolder(id int64) {
	j.change(func(tx *sql.Tx) error {
		if _, err := tx.Exec("DELETE FROM results WHERE id BETWEEN ? AND ?", resultRange(id)...); err != nil {
			return err
		}
		_, err := tx.Exec("DELETE FROM folders WHERE id = ?", id)
		return err
	})
}

func (j *journal) loadResults(folder int64) (tasks *taskTable, err error) {
	err = j.query(func(db *sql.DB) error {
		tasks = newTaskTable()
		var id int64
		var sealed sql.RawBytes
		var revision uint16
		const query = "SELECT id, record, revision FROM results WHERE id BETWEEN ? AND ? ORDER BY id"
		return eachRow(db, query, resultRange(folder), []any{&id, &sealed, &revision}, func() error {
			task, from, packed, ok := unseal(sealed)
			if !ok {
				return errDamaged
			}
			tasks.nextRow = uint32(id)
			tasks.set(tasks.place(task), from, strings.Clone(packed), revision)
			tasks.nextRow = uint32(id) + 1
			return nil
		})
	})
	return tasks, err
}

// saveResults returns once the rows are durable.
func (j *journal) saveResults(rows []resultRow) error {
	return j.commit(func(tx *sql.Tx) error {
		// Each commit names its folders again, in case an earlier one failed or the journal was replaced.
		named := map[*folderRef]bool{}
		args := make([]any, 0, 2*len(rows))
		for _, r := range rows {
			if !named[r.folder] {
				named[r.folder] = true
				if err := r.folder.insert(tx); err != nil {
					return err
				}
			}
			args = append(args, resultID(r.folder.id, r.row), r.sealed)
		}
		whole := len(args) - len(args)%(2*rowsPerInsert)
		if err := insertResults(tx, args[:whole], rowsPerInsert); err != nil {
			return err
		}
		return insertResults(tx, args[whole:], len(rows)%rowsPerInsert)
	})
}

// insertResults inserts pairs of id and record, n rows to a statement.
func insertResults(tx *sql.Tx, args []any, n int) error {
	if len(args) == 0 {
		return nil
	}
	values := fmt.Sprintf("(?, ?, %d)", array.Revision)
	insert, err := tx.Prepare("INSERT OR REPLACE INTO results (id, record, revision) VALUES " + values + strings.Repeat(", "+values, n-1))
	if err != nil {
		return err
	}
	defer insert.Close()
	for part := range slices.Chunk(args, 2*n) {
		if _, err := insert.Exec(part...); err != nil {
			return err
		}
	}
	return nil
}

func (j *journal) deleteResults(folder int64, rows ...uint32) {
	j.changeRows("DELETE FROM results WHERE id = ?", folder, rows)
}

// reviseResults notes that the rows' files are read alike by this revision.
func (j *journal) reviseResults(folder int64, rows []uint32) {
	j.changeRows(fmt.Sprintf("UPDATE results SET revision = %d WHERE id = ?", array.Revision), folder, rows)
}

func (j *journal) changeRows(statement string, folder int64, rows []uint32) {
	if len(rows) == 0 {
		return
	}
	j.change(func(tx *sql.Tx) error {
		change, err := tx.Prepare(statement)
		if err != nil {
			return err
		}
		defer change.Close()
		for _, row := range rows {
			if _, err := change.Exec(resultID(folder, row)); err != nil {
				return err
			}
		}
		return nil
	})
}
