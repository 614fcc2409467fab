package storage

import (
	"database/sql"
	"errors"
	"path/filepath"
)

// Peek reads a folder's records, with no lock, during a run or after it. It returns a function that
// answers a query as Folder.Check would, but changes nothing. That is nil if there are no records.
func Peek(stateDir, dir string, o FolderOptions) (judge func(*Query), err error) {
	db, version, err := readJournal(stateDir)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	path, err := filepath.Rel(stateDir, dir)
	if err != nil {
		return nil, err
	}
	var id int64
	err = db.QueryRow("SELECT id FROM folders WHERE path = ? ORDER BY id DESC", path).Scan(&id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	f := &Folder{store: &Store{disk: realDisk{}}, dir: dir, options: o}
	if err == nil {
		f.tasks, err = readResults(db, version, id)
	}
	if err != nil {
		return nil, err
	}
	return func(q *Query) {
		f.lookUp([]*Query{q})
		f.judge(q)
	}, nil
}
