import java.math.BigDecimal;
import java.sql.*;
import java.time.LocalDate;
import java.util.*;

/** Takes a URL, a query of 200,000 rows and a slow query. Run with assertions on. */
public class Jdbc {
    static List<String> column(ResultSet rows, String name) throws SQLException {
        List<String> values = new ArrayList<>();
        while (rows.next()) values.add(rows.getString(name));
        return values;
    }

    static String failure(Statement statement, String sql) {
        try {
            statement.execute(sql);
            return "none";
        } catch (SQLException error) {
            return error.getSQLState();
        }
    }

    static void metadata(DatabaseMetaData meta) throws SQLException {
        assert meta.getDatabaseMajorVersion() == 18 && meta.getMaxColumnNameLength() == 63;
        assert column(meta.getCatalogs(), "TABLE_CAT").contains("lake");
        assert column(meta.getSchemas(), "TABLE_SCHEM").contains("public");
        assert column(meta.getTables(null, "public", "%", new String[] {"TABLE"}), "TABLE_NAME").contains("emp");
        assert column(meta.getColumns(null, "public", "dept", "%"), "TYPE_NAME").equals(List.of("int4", "text", "text", "int8"));
        assert column(meta.getColumns(null, null, "emp", "salary"), "DECIMAL_DIGITS").equals(List.of("2"));
        assert !meta.getPrimaryKeys(null, "public", "emp").next() && !meta.getImportedKeys(null, "public", "emp").next();
        assert !meta.getExportedKeys(null, "public", "emp").next() && !meta.getIndexInfo(null, "public", "emp", false, true).next();
        assert !meta.getBestRowIdentifier(null, "public", "emp", 0, true).next() && !meta.getProcedures(null, "public", "%").next();
        assert !meta.getUDTs(null, "public", "%", new int[] {Types.DISTINCT}).next();
        assert column(meta.getTypeInfo(), "TYPE_NAME").contains("timestamptz");
        assert meta.getFunctions(null, "pg_catalog", "upper").next();
        assert column(meta.getFunctionColumns(null, "pg_catalog", "repeat", "%"), "TYPE_NAME").equals(List.of("text", "text", "int4"));
        assert column(meta.getTablePrivileges(null, "public", "emp"), "PRIVILEGE").contains("SELECT");
        assert meta.getColumnPrivileges(null, "public", "emp", "id").next();
        assert meta.getSQLKeywords().contains("vacuum");
        assert meta.getDefaultTransactionIsolation() == Connection.TRANSACTION_READ_COMMITTED;
    }

    public static void main(String[] args) throws Exception {
        try (Connection conn = DriverManager.getConnection(args[0]); Statement statement = conn.createStatement()) {
            assert conn.isValid(5) && conn.getSchema().equals("public");
            metadata(conn.getMetaData());
            PreparedStatement query = conn.prepareStatement(
                "SELECT salary AS pay, hired, id + 1 FROM emp WHERE id = ANY (?) AND hired > ? AND salary < ? LIMIT ?");
            for (int run = 0; run < 8; run++) {
                query.setArray(1, conn.createArrayOf("int4", new Integer[] {1, 2}));
                query.setDate(2, java.sql.Date.valueOf("2000-01-01"));
                query.setBigDecimal(3, new BigDecimal("7000.5"));
                query.setInt(4, 5);
                ResultSet rows = query.executeQuery();
                assert rows.next() && rows.getBigDecimal(1).equals(new BigDecimal("6500.50"));
                assert rows.getObject(2, LocalDate.class).equals(LocalDate.of(2016, 2, 29));
                ResultSetMetaData shape = rows.getMetaData();
                assert shape.getTableName(1).equals("emp") && shape.getPrecision(1) == 10 && shape.getTableName(3).isEmpty();
                assert ((org.postgresql.PGResultSetMetaData) shape).getBaseColumnName(1).equals("salary");
            }
            conn.setAutoCommit(false);
            conn.setReadOnly(true);
            conn.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
            statement.setFetchSize(10_000);
            ResultSet large = statement.executeQuery(args[1]);
            assert large.next() && query.executeQuery().next() && column(large, "label").size() == 199_999;
            Savepoint point = conn.setSavepoint();
            assert failure(statement, "SELECT 1 / 0").equals("22012") && failure(statement, "SELECT 1").equals("25P02");
            conn.rollback(point);
            statement.setQueryTimeout(1);
            assert failure(statement, args[2]).equals("57014");
            conn.rollback();
            assert query.executeQuery().next();
        }
        System.out.println("ok");
    }
}
