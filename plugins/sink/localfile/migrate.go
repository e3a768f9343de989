package localfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"nexus/sdk"
	"nexus/storage"
)

// Check reports what the save modes would refuse, and folders that cannot be made.
func (s *sink) Check(ctx context.Context) error {
	v, err := s.connect(ctx)
	if err != nil {
		return err
	}
	var errs []error
	for _, folder := range s.folders() {
		_, err := s.existingFiles(v, folder)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (s *sink) Explain(ctx context.Context, change sdk.Change) (sdk.Explanation, error) {
	e := sdk.Explanation{Guarantee: sdk.ExactlyOnce, Basis: "files are staged, and renamed into place"}
	v, err := s.connect(ctx)
	if err != nil || !change.NewTarget {
		return e, err
	}
	folder := s.bindingOf(change.To).folder
	existing, _ := s.existingFiles(v, folder) // Check reports its error
	if len(existing) > 0 {
		text := fmt.Sprintf("delete the %d files in %s when the new ones are published", len(existing), s.where.Name(folder))
		e.Steps = append(e.Steps, sdk.Step{Text: text, Destructive: true})
	} else if exists, err := storage.Exists(ctx, v.system, folder); err == nil && !exists {
		e.Steps = append(e.Steps, sdk.Step{Text: "create the folder " + s.where.Name(folder)})
	}
	return e, nil
}

// existingFiles applies the save modes that refuse, and lists the files that the others would drop.
func (s *sink) existingFiles(v volume, folder string) ([]oldFile, error) {
	info, err := v.system.Stat(v.ctx, folder)
	switch missing, name := errors.Is(err, fs.ErrNotExist), s.where.Name(folder); {
	case missing && s.SchemaMode == "ERROR_WHEN_SCHEMA_NOT_EXIST":
		return nil, fmt.Errorf("the folder %s does not exist; create it, or change schema_save_mode", name)
	case missing:
		return nil, nil
	case err != nil:
		return nil, s.pathError(err)
	case !info.IsDir():
		return nil, fmt.Errorf("%s is a file, and path names a folder; for one file of that name, set single_file_mode and file_name_expression", name)
	}
	drops := s.DataMode == "DROP_DATA" || s.SchemaMode == "RECREATE_SCHEMA"
	if !drops && s.DataMode == "APPEND_DATA" {
		return nil, nil
	}
	existing, err := v.listVisible(folder)
	if err == nil && !drops && len(existing) > 0 {
		return nil, fmt.Errorf("%s already holds files, such as %s; empty it, or change data_save_mode", s.where.Name(folder), existing[0].Path)
	}
	return existing, err
}

// pathError adds advice to an error of the disk. A server's has its own.
func (s *sink) pathError(err error) error {
	if s.where.Remote() {
		return err
	}
	return fmt.Errorf("%w; check path", err)
}

func (s *sink) Migrate(ctx context.Context, change sdk.Change) error {
	out := s.bindingOf(change.To).output
	switch changed := change.From != nil && !change.From.RowType().Equal(change.To.RowType()); {
	case changed && change.Edited && !s.env.Streaming:
		return sdk.Stale(fmt.Errorf("the columns of table %s have changed since the job started, so its files would differ", change.To.Name))
	case changed && !s.Evolves:
		return sdk.Permanent(fmt.Errorf("the columns of table %s have changed; set schema_evolution_enabled = true to go on in new files", change.To.Name))
	case !change.NewTarget:
		return nil
	}
	v, err := s.connect(ctx)
	if err != nil {
		return err
	}
	existing, err := s.existingFiles(v, out.folder)
	if err != nil {
		return sdk.Permanent(err)
	}
	if err = v.system.MakeDirs(ctx, out.folder); err == nil && s.where.Remote() { // where the first file is sent late
		err = storage.CheckWritable(ctx, v.system, out.folder)
	}
	if err != nil {
		return s.pathError(err)
	}
	area := s.staging(v, out.folder, change.Owner)
	if len(existing) > 0 {
		if err := area.save(dropName, existing); err != nil { // for the first commit, so that a job that fails destroys nothing
			return err
		}
	}
	if s.EmptyFile {
		return s.stageEmptyFile(area, out)
	}
	return nil
}
