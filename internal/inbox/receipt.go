package inbox

import (
	"encoding/json"
	"errors"
	"io/fs"
	"strings"
)

const maxReceipt = 256 << 20

// draft is a receipt's name in Running. It says where the submission is going.
func draft(name string, end Place) string { return name + "." + string(end) }

// Finish files a submission in Done or Failed. Whoever sees the receipt, which must be JSON, finds
// it whole and the job file beside it. After an error it may be called again.
func (in *Inbox) Finish(name string, end Place, receipt []byte) error {
	if err := in.write(Running, draft(name, end), receipt); err != nil {
		return err
	}
	if err := in.deliver(name, end); err != nil {
		return err
	}
	return in.sync()
}

func (in *Inbox) deliver(name string, end Place) error {
	_ = in.DropSnapshot(name) // so that it can be dropped again; a full disk must not hold back the receipt
	if err := in.move(Running, name+jobSuffix, end, name+jobSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return in.move(Running, draft(name, end), end, name+receiptSuffix)
}

// recover delivers a receipt that was written whole before a crash, and removes anything half-written.
func (in *Inbox) recover(file string) error {
	for _, end := range []Place{Done, Failed} {
		if name, ok := strings.CutSuffix(file, draft("", end)); ok {
			if receipt, err := in.read(Running, file, maxReceipt); err == nil && json.Valid(receipt) {
				return in.deliver(name, end)
			}
		}
	}
	_ = in.remove(Running, file) // what cannot be removed does no harm
	return nil
}

// Receipt reads the receipt of a submission that has ended.
func (in *Inbox) Receipt(name string) ([]byte, error) {
	place, ok := in.Find(name)
	if !ok {
		return nil, fs.ErrNotExist
	}
	return in.read(place, name+receiptSuffix, maxReceipt)
}
