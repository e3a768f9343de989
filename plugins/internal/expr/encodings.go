package expr

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/twmb/murmur3"

	"nexus/plugins/internal/files"
	"nexus/table"
)

func init() {
	define("MD5", 1, 1, func(c *call) *node {
		return maker(func(dst []byte, a []*arg, row int) ([]byte, error) {
			sum := md5.Sum(a[0].text(row))
			return hex.AppendEncode(dst, sum[:]), nil
		}, c.textOrBytes())(c)
	})
	define("MURMUR64", 1, 1, func(c *call) *node {
		c.signature(c.textOrBytes())
		return c.apply(kernel{result: bigint, each: func(out *table.Builder, a []*arg, row int) error {
			out.Int(int64(murmur3.Sum64(a[0].text(row))))
			return nil
		}})
	})
	define("RAWTOHEX", 1, 1, func(c *call) *node { return maker(toHex, c.textOrBytes())(c) })
	define("HEXTORAW", 1, 1, maker(fromHex, text))
	define("TO_BASE64,FROM_BASE64", 1, 2, base64Function)
	define("AES_ENCRYPT,AES_DECRYPT", 2, 3, aesFunction)
	define("UUID", 0, 0, func(c *call) *node {
		return c.apply(kernel{result: text, volatile: true, start: func(*frame) step {
			var seed [32]byte
			_, _ = rand.Read(seed[:]) // it never fails
			source := mathrand.NewChaCha8(seed)
			return func(out *table.Builder, _ []*arg, _ int) error {
				id, err := uuid.NewRandomFromReader(source)
				out.String(id.String())
				return err
			}
		}})
	})
}

func (c *call) textOrBytes() table.Type {
	if c.args[0].ID == table.Bytes {
		return binary
	}
	return text
}

// toHex spells a string's UTF-16 units in four digits each, as Java has them.
func toHex(dst []byte, a []*arg, row int) ([]byte, error) {
	if a[0].Type.ID == table.Bytes {
		return hex.AppendEncode(dst, a[0].text(row)), nil
	}
	var units [2]uint16
	for _, r := range string(a[0].text(row)) {
		for _, unit := range utf16.AppendRune(units[:0], r) {
			dst = hex.AppendEncode(dst, []byte{byte(unit >> 8), byte(unit)})
		}
	}
	return dst, nil
}

func fromHex(dst []byte, a []*arg, row int) ([]byte, error) {
	raw, err := hex.AppendDecode(nil, a[0].text(row))
	if err != nil || len(raw)%2 != 0 {
		return nil, errors.New("HEXTORAW needs four hexadecimal digits for each character")
	}
	units := make([]uint16, len(raw)/2)
	for i := range units {
		units[i] = uint16(raw[2*i])<<8 | uint16(raw[2*i+1])
	}
	return append(dst, string(utf16.Decode(units))...), nil
}

func base64Function(c *call) *node {
	var charset files.Charset
	if len(c.args) > 1 {
		if err := charset.UnmarshalText([]byte(c.literal(1))); err != nil {
			c.refuse(1, "%v", err)
		} else if c.args[0].ID == table.Bytes {
			c.refuse(1, "bytes have no character set")
		}
	}
	if c.Text == "TO_BASE64" {
		return maker(func(dst []byte, a []*arg, row int) (_ []byte, err error) {
			raw := a[0].text(row)
			if charset.Encoding != nil {
				raw, err = charset.Encoding.NewEncoder().Bytes(raw)
			}
			return base64.StdEncoding.AppendEncode(dst, raw), err
		}, c.textOrBytes(), text)(c)
	}
	return maker(func(dst []byte, a []*arg, row int) ([]byte, error) {
		raw, err := decodeBase64(dst, a[0].text(row))
		if err == nil && charset.Encoding != nil {
			raw, err = charset.Encoding.NewDecoder().Bytes(raw)
		}
		if err == nil && !utf8.Valid(raw) {
			err = errors.New("what FROM_BASE64 decoded is not UTF-8; name its character set")
		}
		return raw, err
	}, text)(c)
}

func decodeBase64(dst, encoded []byte) ([]byte, error) {
	raw, err := base64.RawStdEncoding.AppendDecode(dst, bytes.TrimRight(encoded, "="))
	if err != nil {
		return nil, errors.New("the value is not Base64")
	}
	return raw, nil
}

// newCipher takes a key in Base64, or hashes a passphrase. Its errors never show the key.
func newCipher(key string) (cipher.Block, error) {
	sum := sha256.Sum256([]byte(key))
	raw := sum[:aes.BlockSize]
	if encoded, given := strings.CutPrefix(key, "base64:"); given {
		raw, _ = decodeBase64(nil, []byte(encoded))
	}
	block, err := aes.NewCipher(raw)
	if err != nil {
		return nil, errors.New("a base64: key must have 16, 24 or 32 bytes")
	}
	return block, nil
}

func aesFunction(c *call) *node {
	c.spell(0)
	c.signature(text)
	crypt := map[string]func(dst []byte, block cipher.Block, value, iv []byte) ([]byte, error){"AES_ENCRYPT": encrypt, "AES_DECRYPT": decrypt}[c.Text]
	return c.apply(kernel{result: text, volatile: c.Text == "AES_ENCRYPT" && len(c.args) == 2, seesNull: true, start: func(*frame) step {
		var block cipher.Block
		var key string
		var buffer, iv []byte
		return func(out *table.Builder, a []*arg, row int) (err error) {
			if len(a) > 2 {
				iv = a[2].text(row)
			}
			switch {
			case a[0].null(row):
				out.Null()
				return nil
			case a[1].null(row):
				return errors.New("the key is NULL")
			case len(a) > 2 && len(iv) != aes.BlockSize:
				return fmt.Errorf("an IV must have %d bytes", aes.BlockSize)
			case block == nil || key != string(a[1].text(row)):
				key = string(a[1].text(row))
				if block, err = newCipher(key); err != nil {
					return err
				}
			}
			buffer, err = crypt(buffer[:0], block, a[0].text(row), iv)
			out.Bytes(buffer)
			return err
		}
	}})
}

// encrypt puts a random IV before the result if it is given none.
func encrypt(dst []byte, block cipher.Block, value, iv []byte) ([]byte, error) {
	padding := aes.BlockSize - len(value)%aes.BlockSize
	sealed := make([]byte, 0, aes.BlockSize+len(value)+padding)
	if iv == nil {
		sealed = sealed[:aes.BlockSize]
		_, _ = rand.Read(sealed) // it never fails
		iv = sealed
	}
	start := len(sealed)
	sealed = append(append(sealed, value...), bytes.Repeat([]byte{byte(padding)}, padding)...)
	cipher.NewCBCEncrypter(block, iv).CryptBlocks(sealed[start:], sealed[start:])
	return base64.StdEncoding.AppendEncode(dst, sealed), nil
}

func decrypt(dst []byte, block cipher.Block, value, iv []byte) ([]byte, error) {
	wrong := errors.New("the value was not encrypted with this key")
	sealed, err := decodeBase64(dst, value)
	if iv == nil && len(sealed) >= aes.BlockSize {
		iv, sealed = sealed[:aes.BlockSize], sealed[aes.BlockSize:]
	}
	if err != nil || iv == nil || len(sealed) == 0 || len(sealed)%aes.BlockSize != 0 {
		return nil, wrong
	}
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(sealed, sealed)
	padding := sealed[len(sealed)-1:]
	plain, padded := bytes.CutSuffix(sealed, bytes.Repeat(padding, int(padding[0])))
	if !padded || padding[0] == 0 || padding[0] > aes.BlockSize || !utf8.Valid(plain) {
		return nil, wrong
	}
	return plain, nil
}
