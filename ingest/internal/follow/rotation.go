package follow

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"tokenwatch/model"
)

// open finds the file to read: the one that the position lies in, or else the
// next. It finds none while the file at the path is empty.
func (f *follower) open(now time.Time) (gaps []model.Span, err error) {
	if f.pos.HeadLen > 0 {
		if f.file, err = f.find(); err != nil {
			// The position is kept, as the file may be on a volume that will return.
			return nil, err
		}
		if f.file == nil {
			f.log.Info("The file was truncated or replaced, and no copy lies beside it; reading the new one from its start")
			if f.restarted {
				gaps = []model.Span{{From: model.At(time.Unix(0, min(f.pos.Modified, now.UnixNano()))), To: model.At(now)}}
			}
			f.pos.place = place{}
		}
	}
	f.restarted = false
	if f.file != nil {
		return nil, nil
	}

	// Opened before the folder is listed, so that no rotation falls between the two.
	next, err := openFile(f.path)
	if path := f.unreadRotation(f.pos.Modified); path != "" {
		next.close()
		next, err = openFile(path)
	}
	if err != nil || next.info.Size() == 0 {
		next.close()
		return gaps, err
	}
	f.file, f.pos.place = next, place{}
	return gaps, nil
}

// find looks for the position's file at the path, and then beside it.
func (f *follower) find() (*file, error) {
	found, err := reopen(f.path, f.pos.place)
	if found != nil {
		return found, nil
	}
	for _, r := range slices.Backward(relatives(f.path)) {
		if found, _ := reopen(r.path, f.pos.place); found != nil {
			return found, nil
		}
	}
	return nil, err
}

// superseded reports whether a later file has lines. Until one has, a writer
// that was not yet told of a rotation may add to the open one. The error says
// that the path leads to no file.
func (f *follower) superseded() (bool, error) {
	info, err := os.Stat(f.path)
	if err == nil && os.SameFile(info, f.file.info) {
		return false, nil
	}
	if err == nil && (info.Size() > 0 || !info.Mode().IsRegular()) {
		return true, nil
	}
	own, ownErr := f.file.handle.Stat()
	return ownErr == nil && f.unreadRotation(own.ModTime().UnixNano()) != "", err
}

// leave ends a file that was read to its end.
func (f *follower) leave() {
	f.close()
	// Editors and rsync replace a file by a longer copy of itself.
	f.file, _ = reopen(f.path, f.pos.place)
	if f.file == nil {
		f.log.Debug("The file was rotated", "lines", f.pos.Line)
		f.pos.place = place{}
	}
}

// unreadRotation returns the oldest rotated file that was written after a time, or "".
func (f *follower) unreadRotation(after int64) string {
	for _, r := range relatives(f.path) {
		if r.rotated && r.modified > after && (f.file == nil || !os.SameFile(r.info, f.file.info)) {
			return r.path
		}
	}
	return ""
}

// relative is a file beside the followed one, whose name starts like it.
type relative struct {
	path     string
	info     os.FileInfo
	modified int64
	// rotated means that the name alone shows it to be an earlier part of the same log.
	rotated bool
}

// rotationSuffix is the number or date that logrotate and the kubelet add.
var rotationSuffix = regexp.MustCompile(`^[.-]\d[\d._-]*$`)

// relatives lists those that are not empty, oldest first.
func relatives(path string) []relative {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir, base := filepath.Dir(path), filepath.Base(path)
	entries, _ := os.ReadDir(dir) // a file can be followed in a folder that cannot be listed
	var found []relative
	for _, entry := range entries {
		name := entry.Name()
		if name == base || !strings.HasPrefix(name, strings.TrimSuffix(base, filepath.Ext(base))) {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			suffix, ok := strings.CutPrefix(name, base)
			found = append(found, relative{
				path: filepath.Join(dir, name), info: info, modified: info.ModTime().UnixNano(),
				rotated: ok && rotationSuffix.MatchString(suffix),
			})
		}
	}
	slices.SortStableFunc(found, func(a, b relative) int { return cmp.Compare(a.modified, b.modified) })
	return found
}
