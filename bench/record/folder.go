package record

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// The names in a run's folder.
const (
	runFile      = "run.json"
	trialsDir    = "trials"
	ScenarioFile = "scenario.yaml"
	resultsDir   = "results"
	latestLink   = "latest"
)

// Folder is a run on disk, and what has been read from it or added to it.
type Folder struct {
	Dir    string
	Run    Run
	Trials []*Trial
	// Damaged describes the records that could not be read.
	Damaged []string
}

// Create starts a run in dir, which must be new or empty. With no dir it makes results/NAME-TIME,
// and points results/latest at it.
func Create(dir string, run Run, scenario []byte) (f *Folder, err error) {
	if dir == "" {
		dir, err = createDated(run)
	} else {
		err = claim(dir)
	}
	if err != nil {
		return nil, err
	}
	f = &Folder{Dir: dir, Run: run}
	return f, errors.Join(f.Write(ScenarioFile, scenario), f.writeJSON(runFile, run))
}

var errTaken = errors.New("already exists, and a run never overwrites another; choose another --out, or finish it with --resume")

func claim(dir string) error {
	if entries, err := os.ReadDir(dir); len(entries) > 0 || errors.Is(err, unix.ENOTDIR) {
		return fmt.Errorf("%s %w", dir, errTaken)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	// Of two runs that found it empty, only one can do this.
	err := os.Mkdir(filepath.Join(dir, trialsDir), 0o777)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s %w", dir, errTaken)
	}
	return err
}

func createDated(run Run) (string, error) {
	stem := strings.Trim(Slug(run.Scenario), ".-")
	for at := run.Started.Local(); ; at = at.Add(time.Second) {
		name := cmp.Or(stem, "run") + at.Format("-20060102-150405")
		dir := filepath.Join(resultsDir, name)
		switch err := claim(dir); {
		case errors.Is(err, errTaken):
		case err != nil:
			return "", err
		default:
			return dir, renameio.Symlink(name, filepath.Join(resultsDir, latestLink))
		}
	}
}

// Open reads a run. A damaged trial record is noted and passed over.
func Open(dir string) (*Folder, error) {
	f := &Folder{Dir: dir}
	if err := readJSON(filepath.Join(dir, runFile), &f.Run, &f.Run.Format); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a run's folder: it has no %s", dir, runFile)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, runFile), err)
	}
	entries, err := os.ReadDir(filepath.Join(dir, trialsDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		name, trial := filepath.Join(trialsDir, entry.Name()), new(Trial)
		if filepath.Ext(name) != ".json" || entry.Name()[0] == '.' {
			continue
		}
		err := readJSON(filepath.Join(dir, name), trial, &trial.Format)
		if err == nil && trial.Setup.Window <= 0 {
			err = errors.New("it has no window")
		} else if err == nil && entry.Name() != trial.FileName()+".json" {
			err = errors.New("its name is not that of the trial in it") // or a stray copy would count as a round
		}
		if err != nil {
			f.Damaged = append(f.Damaged, fmt.Sprintf("%s is damaged and left out: %v", name, err))
		} else {
			f.Trials = append(f.Trials, trial)
		}
	}
	slices.SortStableFunc(f.Trials, func(a, b *Trial) int { return a.Started.Compare(b.Started) })
	return f, nil
}

func readJSON[T any](path string, into *T, format *int) error {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if *format > Format {
		return fmt.Errorf("it has format %d, and this gatebench reads up to %d; upgrade it", *format, Format)
	}
	if err == nil && *format < 1 {
		return errors.New("it has no format number")
	}
	return err
}

// Lock keeps another process from adding to the run, until unlock or exit.
func (f *Folder) Lock() (unlock func() error, err error) {
	file, err := os.Open(f.Dir)
	if err != nil {
		return nil, err
	}
	if errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return nil, errors.Join(fmt.Errorf("%s is being written by another gatebench", f.Dir), file.Close())
	}
	return file.Close, nil
}

// Finish notes that the whole plan has run.
func (f *Folder) Finish() error {
	f.Run.Unfinished = false
	return f.writeJSON(runFile, f.Run)
}

// Add stores a finished trial.
func (f *Folder) Add(trial *Trial) error {
	if err := f.writeJSON(filepath.Join(trialsDir, trial.FileName()+".json"), trial); err != nil {
		return err
	}
	f.Trials = append(f.Trials, trial)
	return nil
}

func (f *Folder) writeJSON(name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return f.Write(name, append(text, '\n'))
}

// Write puts a file in the folder, whole or not at all.
func (f *Folder) Write(name string, content []byte) error {
	path, err := f.Path(name)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, content, 0o666, renameio.WithTempDir(filepath.Dir(path)))
}

// Path makes the folders that a file in the run needs, and returns its path.
func (f *Folder) Path(name string) (string, error) {
	path := filepath.Join(f.Dir, name)
	return path, os.MkdirAll(filepath.Dir(path), 0o777)
}
