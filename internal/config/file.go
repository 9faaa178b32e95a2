// Package config reads the files that users write, and says where they are wrong.
package config

import (
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadFile reads a file of at most limit bytes.
func ReadFile(path string, limit int) ([]byte, error) { return readPath(path, limit, ReadFrom) }

// ReadText is ReadFile for text: it gives UTF-8 with no byte-order mark.
func ReadText(path string, limit int) ([]byte, error) { return readPath(path, limit, ReadTextFrom) }

func readPath(path string, limit int, read func(io.Reader, string, int) ([]byte, error)) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return read(file, path, limit)
}

// ReadFrom is ReadFile for a stream, which errors call by name.
func ReadFrom(stream io.Reader, name string, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(stream, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %s", name, humanize.IBytes(uint64(limit)))
	}
	return data, err
}

// ReadTextFrom is ReadText for a stream.
func ReadTextFrom(stream io.Reader, name string, limit int) ([]byte, error) {
	data, err := ReadFrom(stream, name, limit)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// Path makes a path from a file in dir independent of the working directory.
func Path(dir, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// Lines yields each line's number and text, without blanks at either end.
func Lines(text []byte) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(UnixLines(text)) {
			if number++; !yield(number, strings.TrimSpace(line)) {
				return
			}
		}
	}
}

// UnixLines ends every line with a line feed alone.
func UnixLines(text []byte) string { return lineEnds.Replace(string(text)) }

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
