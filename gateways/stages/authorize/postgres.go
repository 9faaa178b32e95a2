package authorize

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"gatebench/gateways/stages/stage"
)

// postgres only ever reads.
type postgres struct {
	*pgxpool.Pool
	counters *stage.Counters
}

func openPostgres(url string, counters *stage.Counters) (*postgres, error) {
	settings, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("expected a URL such as postgres://user:password@127.0.0.1:5432/database")
	}
	settings.ConnConfig.ConnectTimeout = stage.StoreTimeout
	pool, err := pgxpool.NewWithConfig(context.Background(), settings)
	return &postgres{pool, counters}, err
}

func (p *postgres) roles(ctx context.Context, user string) ([]string, error) {
	p.counters.RoundTrips.Add(1)
	rows, _ := p.Query(ctx, `SELECT role_name FROM user_role_mapping JOIN roles USING (role_id) WHERE email = $1 ORDER BY role_name`, user)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

const schema = `
CREATE TABLE roles (role_id serial PRIMARY KEY, role_name text UNIQUE NOT NULL);
CREATE TABLE users (email text PRIMARY KEY, first_name text, last_name text);
CREATE TABLE user_role_mapping (email text REFERENCES users, role_id int REFERENCES roles, PRIMARY KEY (email, role_id))`

// Seed creates the tables, and fills them with users and their roles.
func Seed(ctx context.Context, conn *pgx.Conn, users map[string][]string) error {
	var names, members, roles []string
	for user, own := range users {
		names = append(names, user)
		for _, role := range own {
			members, roles = append(members, user), append(roles, role)
		}
	}
	if _, err := conn.Exec(ctx, schema); err != nil {
		return err
	}
	batch := new(pgx.Batch)
	batch.Queue(`INSERT INTO users (email) SELECT unnest($1::text[])`, names)
	batch.Queue(`INSERT INTO roles (role_name) SELECT DISTINCT unnest($1::text[])`, roles)
	batch.Queue(`INSERT INTO user_role_mapping SELECT DISTINCT email, role_id FROM unnest($1::text[], $2::text[]) AS given (email, role_name) JOIN roles USING (role_name)`, members, roles)
	batch.Queue(`ANALYZE roles, users, user_role_mapping`)
	return conn.SendBatch(ctx, batch).Close()
}
