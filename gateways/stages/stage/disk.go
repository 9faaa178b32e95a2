package stage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// OpenFile opens a stage's database, which only its owner may read, and checks its format.
func OpenFile(dir, name string, format int) (*bbolt.DB, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, name)
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by another gateway; give each a dir of its own", path)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		about, err := tx.CreateBucketIfNotExists([]byte("about"))
		if err != nil {
			return err
		}
		if stored, _ := strconv.Atoi(string(about.Get([]byte("format")))); stored > format {
			return fmt.Errorf("%s has format %d, and this gatebench reads up to %d; upgrade it", path, stored, format)
		}
		return about.Put([]byte("format"), []byte(strconv.Itoa(format)))
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}
