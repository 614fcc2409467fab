package storage

import (
	"database/sql"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	notesKept = 20_000 // of each kind
	trimEvery = 500    // notes written
)

// Note is a small document, such as learned timings or the report of a run.
type Note struct {
	Name  string
	Value []byte
}

// Notes reads the notes of a state folder. It is safe for several goroutines.
type Notes interface {
	// Get returns nil if there is no such note.
	Get(kind, name string) ([]byte, error)
	// Latest returns up to n notes, the last written first.
	Latest(kind string, n int) ([]Note, error)
	// Count tells how many notes of a kind there are.
	Count(kind string) (int, error)
}

// PutNote writes a note, or deletes it if value is nil. It does not block. The oldest notes of a
// kind are dropped beyond about 20,000.
func (s *Store) PutNote(kind, name string, value []byte) {
	j := s.journal
	value = slices.Clone(value)
	j.change(func(tx *sql.Tx) error {
		if value == nil {
			_, err := tx.Exec("DELETE FROM notes WHERE kind = ? AND name = ?", kind, name)
			return err
		}
		_, err := tx.Exec("INSERT OR REPLACE INTO notes (kind, name, value) VALUES (?, ?, ?)", kind, name, value)
		if err == nil && j.untrimmed[kind]%trimEvery == 0 {
			_, err = tx.Exec(`DELETE FROM notes WHERE kind = ?1 AND
				id <= (SELECT id FROM notes WHERE kind = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)`, kind, notesKept)
		}
		j.untrimmed[kind]++
		return err
	})
}

// Flush waits until the notes written so far are durable, and reports if any could not be saved.
func (s *Store) Flush() error { return s.journal.flush() }

// Notes sees every earlier PutNote. A read waits for the commit that is under way.
func (s *Store) Notes() Notes { return noteReader(s.journal.query) }

// ReadNotes opens the notes for reading, with no lock, during a run or after it. The error is
// fs.ErrNotExist if there is no journal.
func ReadNotes(stateDir string) (Notes, io.Closer, error) {
	db, _, err := readJournal(stateDir)
	if err != nil {
		return nil, nil, err
	}
	path := filepath.Join(stateDir, journalName)
	return noteReader(func(query func(*sql.DB) error) error { return journalError(path, query(db)) }), db, nil
}

func readJournal(stateDir string) (db *sql.DB, version int, err error) {
	path, err := filepath.Abs(filepath.Join(stateDir, journalName))
	if err != nil {
		return nil, 0, err
	}
	if _, err := os.Stat(path); err != nil {
		return nil, 0, err
	}
	options := "mode=ro"
	if unix.Access(stateDir, unix.W_OK) != nil && unix.Access(path+"-wal", unix.F_OK) != nil && !mountOf(stateDir).isNetwork() {
		// No run has it open, and this user could not make the log's files, as a reader otherwise does.
		options += "&immutable=1"
	}
	db, version, err = connect(path, options)
	if err == nil && version == 0 { // a first run is only now making it
		db.Close()
		err = fs.ErrNotExist
	}
	return db, version, journalError(path, err)
}

// noteReader runs a query on the journal.
type noteReader func(query func(*sql.DB) error) error

func (r noteReader) Get(kind, name string) ([]byte, error) {
	notes, err := r.find("AND name = ?", kind, name)
	if len(notes) == 0 {
		return nil, err
	}
	return notes[0].Value, err
}

func (r noteReader) Latest(kind string, n int) ([]Note, error) {
	return r.find("ORDER BY id DESC LIMIT ?", kind, max(n, 0))
}

func (r noteReader) Count(kind string) (n int, err error) {
	err = r(func(db *sql.DB) error {
		return eachRow(db, "SELECT count(*) FROM notes WHERE kind = ?", []any{kind}, []any{&n}, func() error { return nil })
	})
	return n, err
}

func (r noteReader) find(clause string, args ...any) (notes []Note, err error) {
	err = r(func(db *sql.DB) error {
		notes = nil
		var name string
		var value sql.RawBytes
		return eachRow(db, "SELECT name, value FROM notes WHERE kind = ? "+clause, args, []any{&name, &value}, func() error {
			notes = append(notes, Note{name, append([]byte{}, value...)})
			return nil
		})
	})
	return notes, err
}
