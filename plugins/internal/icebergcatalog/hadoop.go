package icebergcatalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"nexus/storage"
)

// hadoop is the catalog of a plain folder. Whoever first makes a table's metadata/vN.metadata.json
// has committed version N, so there is no lock for a kill to leave behind.
type hadoop struct {
	system    storage.FS
	warehouse storage.Location
}

const hintName = "version-hint.text"

var versionName = regexp.MustCompile(`^v(\d+)(\.metadata\.json|\.gz\.metadata\.json|\.metadata\.json\.gz)$`)

func openHadoop(ctx context.Context, warehouse string, store *storage.Storage) (*hadoop, error) {
	system, location, err := fileIO{ctx, store.At}.at(warehouse)
	return &hadoop{system, location}, err
}

func (h *hadoop) Close() error { return nil }

func (h *hadoop) folder(id table.Identifier) (string, error) {
	return path.Join(h.warehouse.Path, path.Join(id...)), checkNames(id)
}

func (h *hadoop) folderFor(_ context.Context, id table.Identifier) (string, error) {
	folder, err := h.folder(id)
	return h.warehouse.With(folder), err
}

func numberOf(name string) int {
	found := versionName.FindStringSubmatch(path.Base(name))
	if found == nil {
		return 0
	}
	number, _ := strconv.Atoi(found[1])
	return number
}

// find returns the file of a version, or "".
func (h *hadoop) find(ctx context.Context, folder string, number int) (string, error) {
	for _, suffix := range []string{plainSuffix, gzipSuffix} {
		name := fmt.Sprintf("%s/v%d%s", folder, number, suffix)
		if f, err := h.system.Open(ctx, name); err == nil {
			return name, f.Close()
		} else if !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return "", nil
}

// current counts upward from the hint, which a kill may have left behind.
func (h *hadoop) current(ctx context.Context, id table.Identifier) (string, error) {
	folder, err := h.folder(id)
	if err != nil {
		return "", err
	}
	folder += "/metadata"
	hint, _ := storage.ReadFile(ctx, h.system, path.Join(folder, hintName)) // a listing does without it
	newest := ""
	for number, _ := strconv.Atoi(strings.TrimSpace(string(hint))); number > 0; number++ {
		name, err := h.find(ctx, folder, number)
		if err != nil {
			return "", err
		} else if name == "" {
			break
		}
		newest = name
	}
	if newest == "" {
		entries, err := h.system.ReadDir(ctx, folder)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		for _, entry := range entries {
			if numberOf(entry.Name()) > numberOf(newest) {
				newest = path.Join(folder, entry.Name())
			}
		}
	}
	if newest == "" {
		return "", fmt.Errorf("%w in %s", noSuchTable(id), h.warehouse)
	}
	return h.warehouse.With(newest), nil
}

func (h *hadoop) publish(ctx context.Context, v *version) (string, error) {
	folder, err := h.folder(v.id)
	if err != nil {
		return "", err
	}
	data, suffix, err := v.encode()
	if err != nil {
		return "", err
	}
	folder += "/metadata"
	number := numberOf(v.oldLocation()) + 1
	if rival, err := h.find(ctx, folder, number); err != nil { // it may have the other suffix
		return "", err
	} else if rival != "" {
		return "", errOvertaken
	}
	name := fmt.Sprintf("%s/v%d%s", folder, number, suffix)
	if err := h.system.WriteNew(ctx, name, data); errors.Is(err, fs.ErrExist) {
		return "", errOvertaken
	} else if err != nil {
		return "", err
	}
	// The commit stands without its hint. Hadoop would refuse a hint that differs from its old checksum.
	if h.warehouse.Kind() == storage.Local {
		_ = h.system.Remove(ctx, path.Join(folder, "."+hintName+".crc"))
	}
	_ = h.system.Replace(ctx, path.Join(folder, hintName), []byte(strconv.Itoa(number)))
	return h.warehouse.With(name), nil
}

func (h *hadoop) tableNames(ctx context.Context, namespace table.Identifier) (names []string, _ error) {
	folder, err := h.folder(namespace)
	if err != nil {
		return nil, err
	}
	entries, err := h.system.ReadDir(ctx, folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, noSuchNamespace(namespace)
	}
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// DropTable removes the table's files too, since they are all there is of it.
func (h *hadoop) DropTable(ctx context.Context, id table.Identifier) error {
	if _, err := h.current(ctx, id); err != nil {
		return err
	}
	folder, _ := h.folder(id)
	if err := storage.RemoveAll(ctx, h.system, folder+"/metadata"); err != nil {
		return err
	}
	return storage.RemoveAll(ctx, h.system, folder)
}

func (h *hadoop) CreateNamespace(ctx context.Context, namespace table.Identifier, _ iceberg.Properties) error {
	if exists, err := h.CheckNamespaceExists(ctx, namespace); err != nil {
		return err
	} else if exists {
		return namespaceExists(namespace)
	}
	folder, _ := h.folder(namespace)
	return h.system.MakeDirs(ctx, folder)
}

func (h *hadoop) CheckNamespaceExists(ctx context.Context, namespace table.Identifier) (bool, error) {
	folder, err := h.folder(namespace)
	if err != nil {
		return false, err
	}
	return storage.Exists(ctx, h.system, folder)
}
