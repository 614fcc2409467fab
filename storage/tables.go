package storage

import (
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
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
	folder   *folderRef
	row      uint32
	revision uint16
	sealed   []byte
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
		tasks, err = readResults(db, formatVersion, folder)
		return err
	})
	return tasks, err
}

func readResults(db *sql.DB, version int, folder int64) (*taskTable, error) {
	tasks := newTaskTable()
	var id int64
	var sealed sql.RawBytes
	var revision uint16
	query := "SELECT id, record, revision FROM results WHERE id BETWEEN ? AND ? ORDER BY id"
	if version == 1 { // only a run migrates the journal
		query = strings.Replace(query, "revision", "1", 1)
	}
	err := eachRow(db, query, resultRange(folder), []any{&id, &sealed, &revision}, func() error {
		task, from, packed, ok := unseal(sealed)
		if !ok {
			return errDamaged
		}
		tasks.add(tasks.place(task), stored{packed: strings.Clone(packed), row: uint32(id), origin: tasks.originOf(from), revision: revision})
		tasks.nextRow = uint32(id) + 1
		return nil
	})
	return tasks, err
}

// nameTasks reads the names of the records' tasks, which are not kept in memory.
func (j *journal) nameTasks(folder int64, records []*held) error {
	byID := make(map[int64]*held, len(records))
	ids := make([]string, len(records))
	for i, h := range records {
		id := resultID(folder, h.was.row)
		byID[id], ids[i] = h, strconv.FormatInt(id, 10)
	}
	return j.query(func(db *sql.DB) error {
		var id int64
		var sealed sql.RawBytes
		query := "SELECT id, record FROM results WHERE id IN (" + strings.Join(ids, ",") + ")"
		return eachRow(db, query, nil, []any{&id, &sealed}, func() error {
			byID[id].task, _, _, _ = unseal(sealed)
			return nil
		})
	})
}

// commitResults returns once the rows are durable.
func (j *journal) commitResults(rows []resultRow) error { return j.saveResults(rows)() }

// saveResults does not block. The function that it returns waits for the commit.
func (j *journal) saveResults(rows []resultRow) (committed func() error) {
	if len(rows) == 0 {
		return func() error { return nil }
	}
	return j.start(request{change: func(tx *sql.Tx) error {
		// Each commit names its folders again, in case an earlier one failed or the journal was replaced.
		named := map[*folderRef]bool{}
		byRevision := map[uint16][]any{}
		for _, r := range rows {
			if !named[r.folder] {
				named[r.folder] = true
				if err := r.folder.insert(tx); err != nil {
					return err
				}
			}
			byRevision[r.revision] = append(byRevision[r.revision], resultID(r.folder.id, r.row), r.sealed)
		}
		for revision, args := range byRevision {
			rest := len(args) / 2 % rowsPerInsert
			whole := len(args) - 2*rest
			if err := insertResults(tx, args[:whole], rowsPerInsert, revision); err != nil {
				return err
			}
			if err := insertResults(tx, args[whole:], rest, revision); err != nil {
				return err
			}
		}
		return nil
	}})
}

// insertResults inserts pairs of id and record, n rows to a statement.
func insertResults(tx *sql.Tx, args []any, n int, revision uint16) error {
	if len(args) == 0 {
		return nil
	}
	values := fmt.Sprintf("(?, ?, %d)", revision)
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

func (j *journal) deleteResults(folder int64, rows []uint32) {
	if len(rows) == 0 {
		return
	}
	j.change(func(tx *sql.Tx) error {
		change, err := tx.Prepare("DELETE FROM results WHERE id = ?")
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
